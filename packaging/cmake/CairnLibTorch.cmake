# Finds LibTorch, both for Cairn's own build and for the users of an installed Cairn.

# cairn_locate_libtorch([HINT...]) sets CAIRN_LIBTORCH to LibTorch's folder and CAIRN_LIBTORCH_VERSION to its
# version, or leaves both empty. Unlike find_package(Torch), it cannot fail.
function(cairn_locate_libtorch)
  find_path(Torch_DIR TorchConfig.cmake HINTS ${Torch_ROOT} ${ARGN} PATH_SUFFIXES share/cmake/Torch Torch)
  set(folder "")
  set(PACKAGE_VERSION "")
  if(EXISTS "${Torch_DIR}/TorchConfigVersion.cmake")
    get_filename_component(folder "${Torch_DIR}/../../.." ABSOLUTE)
    include("${Torch_DIR}/TorchConfigVersion.cmake")
  endif()
  set(CAIRN_LIBTORCH "${folder}" PARENT_SCOPE)
  set(CAIRN_LIBTORCH_VERSION "${PACKAGE_VERSION}" PARENT_SCOPE)
endfunction()

# cairn_import_libtorch() makes the target cairn::libtorch of the LibTorch that was located.
function(cairn_import_libtorch)
  if(TARGET cairn::libtorch)
    return()
  endif()
  add_library(cairn::libtorch INTERFACE IMPORTED GLOBAL)
  # Not every LibTorch says that it has Gloo, and ProcessGroupGloo.hpp is empty without these.
  target_compile_definitions(cairn::libtorch INTERFACE USE_DISTRIBUTED USE_C10D_GLOO)

  # A LibTorch for GPUs, as PyPI's is, has a CMake package that stops where there is no CUDA toolkit.
  if(NOT TARGET torch AND EXISTS "${CAIRN_LIBTORCH}/lib/libtorch_cuda.so")
    find_package(CUDAToolkit 12 QUIET)
    if(NOT CUDAToolkit_FOUND)
      message(STATUS "Cairn: without a CUDA toolkit, only the CPU half of ${CAIRN_LIBTORCH} is used")
      target_include_directories(cairn::libtorch INTERFACE
        "${CAIRN_LIBTORCH}/include" "${CAIRN_LIBTORCH}/include/torch/csrc/api/include")
      target_link_libraries(cairn::libtorch INTERFACE
        "${CAIRN_LIBTORCH}/lib/libtorch_cpu.so" "${CAIRN_LIBTORCH}/lib/libc10.so")
      return()
    endif()
  endif()

  # LibTorch's targets name each other in generator expressions, so whoever links Cairn must see them all.
  set(CMAKE_FIND_PACKAGE_TARGETS_GLOBAL ON)
  if(NOT TARGET torch)
    find_package(Torch REQUIRED)
  endif()
  target_link_libraries(cairn::libtorch INTERFACE torch)
endfunction()
