add_library(cairn_test_support STATIC files.cpp)
target_include_directories(cairn_test_support PUBLIC ..)
target_link_libraries(cairn_test_support PUBLIC GTest::gmock)
target_compile_definitions(cairn_test_support PUBLIC
  CAIRN_SOURCE_DIR="${PROJECT_SOURCE_DIR}" CAIRN_BUILD_DIR="${PROJECT_BINARY_DIR}")
