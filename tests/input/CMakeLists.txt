cairn_add_test(cairn_input_test
  host_record_test.cpp
  limits_test.cpp
  manifest_test.cpp
  names_test.cpp
  run_record_test.cpp
  tiling_test.cpp
  typed_test.cpp)
target_link_libraries(cairn_input_test PRIVATE
  cairn_json cairn_model_folder cairn_planes cairn_round_trip cairn_xxh3 cairn_zstd nlohmann_json::nlohmann_json)
add_dependencies(cairn_input_test cairn_template)

if(CAIRN_WITH_TORCH)
  cairn_add_test(cairn_terminal_test terminal_test.cpp)
  target_link_libraries(cairn_terminal_test PRIVATE cairn_encoding cairn_round_trip cairn_test_process)
endif()
