cmake_minimum_required(VERSION 3.25)
project(cairn VERSION 1.3.0 DESCRIPTION "Checkpointing for PyTorch and LibTorch training" LANGUAGES C CXX)

option(CAIRN_BUILD_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(CAIRN_BUILD_PROGRAM "Build the cairn program and its trainer" ${PROJECT_IS_TOP_LEVEL})
option(CAIRN_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)
option(CAIRN_WITH_TORCH "Build what needs LibTorch: the C++ library, and the program's `train` command" ON)
option(CAIRN_WITH_PYTHON "Build the Python package, which needs nanobind 3" OFF)
option(CAIRN_WITH_S3 "Build the plugin for s3:// URLs, if aws-c-s3 is found" ON)
option(CAIRN_BUILD_FUZZERS "Build the libFuzzer targets, which need Clang and CAIRN_SANITIZE" OFF)
set(CAIRN_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
set(CAIRN_INSTALL_LIBTORCH libtorch CACHE STRING "Where an installed Cairn looks for LibTorch first, within its prefix")

# The tests that need LibTorch run the program.
if(CAIRN_BUILD_TESTS AND CAIRN_WITH_TORCH)
  set(CAIRN_BUILD_PROGRAM ON)
endif()

# The C++ API keeps source compatibility only: its structs may grow with each minor version.
set(CAIRN_SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
# The host finds its own plugins relative to its library.
set(CAIRN_PLUGIN_SUBDIR cairn/plugins)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

include(packaging/cmake/Compiler.cmake)
include(packaging/cmake/Dependencies.cmake)
if(CAIRN_WITH_TORCH)
  include(packaging/cmake/UseTorch.cmake)
endif()
if(CAIRN_SANITIZE)
  include(packaging/cmake/Sanitizers.cmake)
endif()

add_subdirectory(plugin_api)
add_subdirectory(plugins)
add_subdirectory(host)
if(CAIRN_WITH_TORCH OR CAIRN_BUILD_PROGRAM)
  add_subdirectory(packaging/install)
endif()

if(CAIRN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
