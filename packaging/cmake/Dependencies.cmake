# Finds every library. The oldest versions that work are Debian 12's.
find_package(Threads REQUIRED)
find_package(CUDAToolkit 12 QUIET)
find_package(Boost 1.74 CONFIG REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(tomlplusplus 3.3 REQUIRED)
# The wheel takes only their headers.
if(NOT CAIRN_BUILD_WHEEL)
  find_package(fmt 9 REQUIRED)
  find_package(hwy 1.0.3 CONFIG REQUIRED)
  find_package(spdlog 1.10 REQUIRED)
endif()
if(CAIRN_BUILD_PROGRAM)
  find_package(CLI11 2.1 REQUIRED)
endif()

if(CAIRN_WITH_S3)
  find_package(aws-c-s3 CONFIG QUIET)
  if(NOT aws-c-s3_FOUND)
    message(WARNING "aws-c-s3 was not found, so this build has no plugin for s3:// URLs. conda-forge has it.")
  endif()
endif()

if(CAIRN_WITH_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_package(nanobind 3 CONFIG REQUIRED)
endif()

# These ship no working CMake package on every distribution.
foreach(header IN ITEMS libdeflate xxhash zip zstd)
  string(REGEX REPLACE "^lib" "" name ${header})
  find_path(${name}_INCLUDE_DIR ${header}.h REQUIRED)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  add_library(cairn_external::${name} UNKNOWN IMPORTED)
  set_target_properties(cairn_external::${name} PROPERTIES
    IMPORTED_LOCATION "${${name}_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}")
endforeach()

if(CAIRN_WITH_TORCH)
  include("${CMAKE_CURRENT_LIST_DIR}/CairnLibTorch.cmake")
  cairn_locate_libtorch()
  if(NOT CAIRN_LIBTORCH)
    message(FATAL_ERROR "Cairn needs LibTorch, and found none. Add its folder to CMAKE_PREFIX_PATH.")
  endif()
  if(CAIRN_LIBTORCH_VERSION VERSION_LESS 2.8)
    message(FATAL_ERROR "Cairn needs LibTorch 2.8 or later, but ${CAIRN_LIBTORCH} has ${CAIRN_LIBTORCH_VERSION}. "
      "Set Torch_DIR to a newer one's share/cmake/Torch.")
  endif()
  cairn_import_libtorch()
endif()
