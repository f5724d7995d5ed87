find_package(GTest REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
include(GoogleTest)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")

# cairn_add_test(NAME SOURCE...) builds a GoogleTest program, and makes each of its cases a CTest test.
function(cairn_add_test name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE cairn_test_support GTest::gmock_main)
  # Test bodies are long and run once, so optimizing them would cost far more time than it saves.
  target_compile_options(${name} PRIVATE -O0)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300 LABELS ${name})
endfunction()

foreach(folder IN ITEMS
    support layers plugin_api plugins conformance policy core local abi golden repository bucket faults operator input
    fuzz)
  add_subdirectory(${folder})
endforeach()

if(CAIRN_WITH_TORCH)
  foreach(folder IN ITEMS torch trainer end_to_end cluster examples interop package benchmarks)
    add_subdirectory(${folder})
  endforeach()
endif()

if(CAIRN_WITH_TORCH AND CAIRN_WITH_PYTHON)
  add_subdirectory(python)
endif()

if(CUDAToolkit_FOUND)
  add_subdirectory(cuda)
endif()
