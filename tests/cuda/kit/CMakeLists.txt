# `make gpu-kit` builds the kit itself. Its runner is tested without it.
add_test(NAME Python.TheGpuKitRunsEachCheckApart COMMAND Python3::Interpreter -B -m pytest -q "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(Python.TheGpuKitRunsEachCheckApart PROPERTIES TIMEOUT 300)

if(CAIRN_WITH_PYTHON)
  add_test(NAME Python.TheGpuKitsChecksOfThePackagePassOnCpus
    COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/python_checks.py" --device cpu)
  set_tests_properties(Python.TheGpuKitsChecksOfThePackagePassOnCpus PROPERTIES
    ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python" TIMEOUT 300)
endif()
