# Importing PyTorch takes longer than most of these tests, so the files of each group share a process.
foreach(group IN ITEMS one_rank ranks processes adapters)
  add_test(NAME python_${group}
    COMMAND Python3::Interpreter -B -m pytest "${CMAKE_CURRENT_SOURCE_DIR}/${group}" -m "not hub")
  # They start early, since they are long.
  set_tests_properties(python_${group} PROPERTIES COST 90)
  list(APPEND tests python_${group})
endforeach()
add_test(NAME python_hub COMMAND Python3::Interpreter -B -m pytest "${CMAKE_CURRENT_SOURCE_DIR}" -m hub)
set_tests_properties(python_hub PROPERTIES LABELS hub SKIP_REGULAR_EXPRESSION "SKIPPED \\[")
set_tests_properties(${tests} python_hub PROPERTIES
  ENVIRONMENT "CAIRN_BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_BINARY_DIR}/python"
  TIMEOUT 900)
