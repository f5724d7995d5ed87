# `make gpu-kit` builds the kit itself. Its runner is tested without it.
add_test(NAME Python.TheGpuKitRunsEachCheckApart COMMAND Python3::Interpreter -B -m pytest -q "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(Python.TheGpuKitRunsEachCheckApart PROPERTIES TIMEOUT 300)
