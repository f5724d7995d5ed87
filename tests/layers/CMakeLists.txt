add_test(NAME Layers.DependenciesPointOneWay
  COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/check_layers.py" "${PROJECT_SOURCE_DIR}")
add_test(NAME Layers.TheCheckCatchesEachKindOfViolation
  COMMAND Python3::Interpreter -B -m pytest -q "${CMAKE_CURRENT_SOURCE_DIR}/test_check_layers.py")
