cairn_add_test(trainer_test
  config_test.cpp
  data_test.cpp
  gpu_choice_test.cpp
  loop_test.cpp
  progress_test.cpp
  reference_test.cpp
  untidy_test.cpp)
target_link_libraries(trainer_test PRIVATE cairn_trainer_base nlohmann_json::nlohmann_json)

cairn_add_test(trainer_step_test architecture_test.cpp freeze_test.cpp step_test.cpp)
target_link_libraries(trainer_step_test PRIVATE cairn_trainer cairn::cairn)
