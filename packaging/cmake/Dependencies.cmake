# A project that adds this one as a subfolder must see the targets that cairn::cairn links.
set(CMAKE_FIND_PACKAGE_TARGETS_GLOBAL ON)

find_package(Threads REQUIRED)
if(CAIRN_WITH_TORCH)
  find_package(Torch REQUIRED)
endif()
find_package(CUDAToolkit 12)
find_package(Boost 1.74 CONFIG REQUIRED)
find_package(CLI11 2 REQUIRED)
find_package(fmt 11 REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(spdlog REQUIRED)
find_package(tomlplusplus 3.3 REQUIRED)

# These two ship no CMake package on every distribution.
foreach(name IN ITEMS xxhash zstd)
  find_path(${name}_INCLUDE_DIR ${name}.h REQUIRED)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  add_library(cairn_external::${name} UNKNOWN IMPORTED)
  set_target_properties(cairn_external::${name} PROPERTIES
    IMPORTED_LOCATION "${${name}_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}")
endforeach()

if(NOT CAIRN_WITH_TORCH)
  return()
endif()

# Not every LibTorch says that it has Gloo, and ProcessGroupGloo.hpp is empty without this.
target_compile_definitions(torch INTERFACE USE_C10D_GLOO)

# cairn_use_torch(TARGET) links LibTorch, and shares one precompiled copy of its slow headers.
function(cairn_use_torch target)
  target_link_libraries(${target} PRIVATE torch)
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM cairn_torch_headers)
  endif()
  # The precompiled header is built with -fPIC, and a program's default of -fPIE would not match it.
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF DEFINE_SYMBOL "")
  target_compile_options(${target} PRIVATE -fPIC)
endfunction()

file(CONFIGURE OUTPUT torch_headers.cpp CONTENT "")
add_library(cairn_torch_headers OBJECT "${CMAKE_CURRENT_BINARY_DIR}/torch_headers.cpp")
target_link_libraries(cairn_torch_headers PRIVATE torch)
target_precompile_headers(cairn_torch_headers PRIVATE
  <torch/types.h> <torch/nn/module.h> <torch/optim.h> <torch/csrc/distributed/c10d/Backend.hpp>)
