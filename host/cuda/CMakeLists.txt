# This is C++ that calls the CUDA runtime, and has no kernels. Whoever links it supplies the runtime.
add_library(cairn_cuda STATIC
  cuda/calls.cpp
  cuda/copy_queue.cpp
  cuda/pinning.cpp)
target_include_directories(cairn_cuda PUBLIC .)
target_include_directories(cairn_cuda SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(cairn_cuda PUBLIC cairn_core_private)
