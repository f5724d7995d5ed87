# Optimized, unlike the tests themselves, since the sweeps run it thousands of times.
add_library(cairn_fault_rig STATIC
  disk.cpp
  host_disks.cpp
  host_loss.cpp
  host_stories.cpp
  ledger.cpp
  mount.cpp
  scene.cpp
  stamped_state.cpp
  story.cpp
  sweep.cpp)
target_link_libraries(cairn_fault_rig PUBLIC cairn_plain_state cairn_repository_kinds)
target_compile_options(cairn_fault_rig PRIVATE -O1)

cairn_add_test(cairn_faults_test
  background_test.cpp
  damage_test.cpp
  hosts_test.cpp
  leftovers_test.cpp
  sweep_test.cpp
  system_calls_test.cpp)
target_link_libraries(cairn_faults_test PRIVATE cairn_fault_rig)
