add_library(cairn SHARED
  adapter/describer.cpp
  adapter/outliner.cpp
  adapter/sparse_slot.cpp
  adapter/tensor_memory.cpp
  checkpointer.cpp
  data/resumable_sampler.cpp
  data/sample_cursor.cpp
  distributed/attempt.cpp
  distributed/gloo.cpp
  distributed/gloo_group.cpp
  distributed/listener.cpp
  distributed/rank_watch.cpp
  distributed/ranks.cpp
  distributed/roll_call.cpp
  gpu/copy_queues.cpp
  gpu/nccl.cpp
  tracked_state/generators.cpp
  tracked_state/kinds.cpp
  tracked_state/lbfgs.cpp
  tracked_state/modules.cpp
  tracked_state/optimizers.cpp
  tracked_state/sampler.cpp
  tracked_state/schedulers.cpp
  tracked_state/script_module.cpp)
add_library(cairn::cairn ALIAS cairn)
set_target_properties(cairn PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${CAIRN_SOVERSION})
target_include_directories(cairn PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" PRIVATE .)
target_compile_features(cairn PUBLIC cxx_std_20)
target_link_libraries(cairn PUBLIC cairn_core cairn::libtorch PRIVATE cairn_core_private)
cairn_use_torch(cairn)

# The library with its private headers, for the tests.
add_library(cairn_private INTERFACE)
target_include_directories(cairn_private INTERFACE .)
target_link_libraries(cairn_private INTERFACE cairn cairn_core_private)

# A LibTorch for CPUs makes no CUDA tensors, so its users are spared the CUDA runtime.
if(TARGET torch_cuda)
  target_link_libraries(cairn PRIVATE cairn_cuda CUDA::cudart)
  target_compile_definitions(cairn PRIVATE CAIRN_TORCH_HAS_CUDA)

  include("${PROJECT_SOURCE_DIR}/packaging/cmake/NcclHeader.cmake")
  cairn_find_nccl_header("${CAIRN_LIBTORCH}" ${CUDAToolkit_INCLUDE_DIRS})
  if(CAIRN_NCCL_INCLUDE_DIR)
    # First, since the CUDA toolkit may have an nccl.h of another version.
    target_include_directories(cairn SYSTEM BEFORE PRIVATE "${CAIRN_NCCL_INCLUDE_DIR}")
    target_compile_definitions(cairn PRIVATE CAIRN_HAS_NCCL_HEADER)
  else()
    message(WARNING "Cairn found no nccl.h, so its trainer can use one GPU only. To use several, set "
      "CAIRN_NCCL_INCLUDE_DIR to the folder of the nccl.h that LibTorch was built with.")
  endif()
endif()

if(NOT EXISTS "${CAIRN_LIBTORCH}/include/gloo/context.h")
  set_source_files_properties(distributed/gloo.cpp PROPERTIES
    INCLUDE_DIRECTORIES "${CMAKE_CURRENT_SOURCE_DIR}/distributed/missing_headers")
endif()
