# Each layer's folder is its own include root, so an include against the direction
# cli -> trainer -> torch -> cuda -> core -> plugin_api does not compile.
add_subdirectory(core)
if(CUDAToolkit_FOUND)
  add_subdirectory(cuda)
endif()
add_subdirectory(torch)
add_subdirectory(trainer)
add_subdirectory(cli)
if(CAIRN_BUILD_TESTS)
  add_subdirectory(examples)
endif()
