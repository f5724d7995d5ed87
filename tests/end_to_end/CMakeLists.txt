add_library(cairn_test_process STATIC job.cpp process.cpp)
target_link_libraries(cairn_test_process PUBLIC cairn_test_support)
add_dependencies(cairn_test_process cairn_cli)

add_library(cairn_test_training STATIC fixture.cpp)
target_link_libraries(cairn_test_training PUBLIC cairn_test_process PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(cairn_test_training PRIVATE -O0)

cairn_add_test(end_to_end_test
  bad_input_test.cpp
  commands_test.cpp
  configs_test.cpp
  dry_run_test.cpp
  export_dtype_test.cpp
  freeze_test.cpp
  launcher_test.cpp
  layout_test.cpp
  live_line_test.cpp
  parts_test.cpp
  plugin_flags_test.cpp
  rank_config_test.cpp
  resume_test.cpp
  screen.cpp
  usage_test.cpp)
target_link_libraries(end_to_end_test PRIVATE cairn_core_private cairn_test_training nlohmann_json::nlohmann_json)
add_dependencies(end_to_end_test cairn_broken_plugins cairn_template)
