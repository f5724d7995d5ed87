add_library(mishap MODULE mishap.c)
target_compile_definitions(mishap PRIVATE _GNU_SOURCE)
target_link_libraries(mishap PRIVATE ${CMAKE_DL_LIBS})

cairn_add_test(cluster_test
  full_disk_test.cpp hosts.cpp kill_test.cpp local_disks_test.cpp lost_rank_test.cpp real_slurm_test.cpp slurm_test.cpp
  two_hosts_test.cpp wipe_test.cpp)
target_link_libraries(cluster_test PRIVATE cairn_test_training)
target_compile_definitions(cluster_test PRIVATE
  CAIRN_MISHAP="$<TARGET_FILE:mishap>" CAIRN_ACTOR_CRITIC="$<TARGET_FILE:example_actor_critic>")
add_dependencies(cluster_test example_actor_critic mishap)
