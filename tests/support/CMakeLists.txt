add_library(cairn_test_support STATIC files.cpp)
target_include_directories(cairn_test_support PUBLIC ..)
target_link_libraries(cairn_test_support PUBLIC GTest::gmock)
target_compile_definitions(cairn_test_support PUBLIC
  CAIRN_SOURCE_DIR="${PROJECT_SOURCE_DIR}" CAIRN_BUILD_DIR="${PROJECT_BINARY_DIR}")

add_library(cairn_test_bucket STATIC test_bucket.cpp)
target_link_libraries(cairn_test_bucket PUBLIC cairn_core_private cairn_test_support)
target_compile_options(cairn_test_bucket PRIVATE -O0)
add_dependencies(cairn_test_bucket cairn_dir)
