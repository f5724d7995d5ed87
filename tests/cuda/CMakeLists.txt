# These are compiled once, and run both on the double and on a GPU.
add_library(cairn_gpu_support OBJECT copy_rates.cpp gpu_job.cpp gpu_test.cpp)
add_library(cairn_gpu_cases OBJECT queue_test.cpp saving_test.cpp)
add_library(cairn_gpu_presence OBJECT hardware/presence.cpp)
foreach(target IN ITEMS cairn_gpu_support cairn_gpu_cases cairn_gpu_presence)
  target_link_libraries(${target} PUBLIC cairn_cuda cairn_plain_state)
  target_compile_options(${target} PRIVATE -O0)
endforeach()

cairn_add_test(cairn_cuda_test
  double/copy_rates_test.cpp
  double/machine.cpp
  double/pacing_test.cpp
  double/queue_faults_test.cpp
  double/runtime.cpp
  double/saving_faults_test.cpp)
target_link_libraries(cairn_cuda_test PRIVATE cairn_gpu_cases cairn_gpu_support)

cairn_add_test(cairn_gpu_test)
target_link_libraries(cairn_gpu_test PRIVATE cairn_gpu_cases cairn_gpu_presence cairn_gpu_support CUDA::cudart)
if(TARGET torch_cuda)
  target_sources(cairn_gpu_test PRIVATE hardware/library_test.cpp hardware/nccl_test.cpp hardware/training_test.cpp)
  target_link_libraries(cairn_gpu_test PRIVATE cairn_private cairn_test_training)
endif()

add_executable(cairn_copy_rate hardware/copy_rate.cpp)
target_link_libraries(cairn_copy_rate PRIVATE cairn_gpu_presence cairn_gpu_support CUDA::cudart)
target_compile_options(cairn_copy_rate PRIVATE -O0)

add_subdirectory(kit)
