cmake_minimum_required(VERSION 3.25)
project(cairn VERSION 1.0.0 DESCRIPTION "Checkpointing for LibTorch training" LANGUAGES C CXX)

option(CAIRN_BUILD_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(CAIRN_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)
option(CAIRN_WITH_TORCH "Build what needs LibTorch. Without it, that leaves the core, the plugins and their tests" ON)
option(CAIRN_BUILD_FUZZERS "Build the libFuzzer targets, which need Clang and CAIRN_SANITIZE" OFF)
set(CAIRN_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${CAIRN_WARNINGS_AS_ERRORS})
# Designated initializers leave fields out on purpose.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

# The host finds its own plugins relative to its library.
set(CAIRN_PLUGIN_SUBDIR cairn/plugins)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

include(packaging/cmake/Dependencies.cmake)
if(CAIRN_SANITIZE)
  include(packaging/cmake/Sanitizers.cmake)
endif()

add_subdirectory(packaging/xxh3)
add_subdirectory(plugin_api)
add_subdirectory(plugins)
add_subdirectory(host)

if(CAIRN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
