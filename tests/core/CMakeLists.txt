add_library(cairn_plain_state STATIC plain_job.cpp plain_state.cpp played_ranks.cpp thread_group.cpp)
target_link_libraries(cairn_plain_state PUBLIC cairn_tools cairn_test_support)
target_compile_options(cairn_plain_state PRIVATE -O0)

cairn_add_test(cairn_core_test
  alike_test.cpp
  cast_test.cpp
  chunks_test.cpp
  config_test.cpp
  constant_weights_test.cpp
  copies_test.cpp
  coverage_test.cpp
  delta_test.cpp
  doubling_test.cpp
  export_dtypes_test.cpp
  fallback_test.cpp
  first_release_test.cpp
  foreign_files_test.cpp
  fork_test.cpp
  frozen_test.cpp
  group_test.cpp
  kept_description_test.cpp
  lineage_test.cpp
  lineup_test.cpp
  linked_stream_test.cpp
  listing_cache_test.cpp
  load_check_test.cpp
  load_weights_test.cpp
  log_test.cpp
  offline_test.cpp
  on_error_test.cpp
  pace_test.cpp
  rank_settings_test.cpp
  read_count_test.cpp
  replicas_test.cpp
  restart_test.cpp
  retention_test.cpp
  run_folder_test.cpp
  run_test.cpp
  schedule_test.cpp
  shared_memory_test.cpp
  sharing_test.cpp
  size_limits_test.cpp
  staging_test.cpp
  storage_test.cpp
  torn_snapshot_test.cpp
  tracking_test.cpp)
target_link_libraries(cairn_core_test PRIVATE cairn_plain_state nlohmann_json::nlohmann_json)
add_dependencies(cairn_core_test cairn_broken_plugins cairn_template)
