# Imports pip's PyTorch for CUDA, for the GPU kit. PyTorch's own CMake package would ask for a whole CUDA toolkit,
# although Cairn has no kernels and pip has already installed the libraries and their headers.
include("${CMAKE_CURRENT_LIST_DIR}/../cmake/CairnLibTorch.cmake")
cairn_locate_libtorch()

add_library(torch_cuda INTERFACE IMPORTED GLOBAL)
target_compile_definitions(torch_cuda INTERFACE USE_C10D_NCCL)
target_include_directories(torch_cuda INTERFACE "${CAIRN_LIBTORCH}/../nvidia/cu13/include")
# Loading it is what gives LibTorch its CUDA kernels, so it is needed even by code that calls nothing in it.
target_link_libraries(torch_cuda INTERFACE
  "-Wl,--push-state,--no-as-needed,${CAIRN_LIBTORCH}/lib/libtorch_cuda.so,--pop-state"
  "${CAIRN_LIBTORCH}/lib/libc10_cuda.so")

add_library(torch INTERFACE IMPORTED GLOBAL)
target_include_directories(torch INTERFACE
  "${CAIRN_LIBTORCH}/include" "${CAIRN_LIBTORCH}/include/torch/csrc/api/include")
target_link_libraries(torch INTERFACE
  torch_cuda "${CAIRN_LIBTORCH}/lib/libtorch_cpu.so" "${CAIRN_LIBTORCH}/lib/libc10.so")

# LibTorch finds NVIDIA's libraries by itself when it is loaded. The linker need not.
add_link_options(-Wl,--allow-shlib-undefined)
