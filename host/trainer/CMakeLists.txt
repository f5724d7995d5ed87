# What needs no LibTorch is a library of its own, which builds and is tested in seconds.
add_library(cairn_trainer_base STATIC
  agreed_settings.cpp
  config/byte_tokenizer.cpp
  config/config_json.cpp
  config/freeze.cpp
  config/hugging_face.cpp
  config/model_config.cpp
  config/pretrained_weights.cpp
  config/rope_scaling.cpp
  config/train_config.cpp
  data/dataset.cpp
  data/sample_order.cpp
  data/seed.cpp
  data/token_file.cpp
  job.cpp
  launch/launcher.cpp
  launch/resources.cpp
  launch/spawn.cpp
  loop/lines_in_bucket.cpp
  loop/lines_in_folder.cpp
  loop/metrics_file.cpp
  loop/progress_hook.cpp
  loop/standard_hooks.cpp
  loop/step_lines.cpp
  parallel/gpu_choice.cpp)
target_include_directories(cairn_trainer_base PUBLIC .)
target_link_libraries(cairn_trainer_base
  PUBLIC cairn_core_private cairn_terminal
  PRIVATE Boost::headers cairn_external::xxhash nlohmann_json::nlohmann_json)

if(NOT CAIRN_WITH_TORCH)
  return()
endif()

# The program loads this one by name, and only to train.
add_library(cairn_trainer SHARED
  entry_points.cpp
  model/gpt2.cpp
  model/llama.cpp
  model/model.cpp
  model/rotation.cpp
  parallel/adamw.cpp
  parallel/collectives.cpp
  parallel/device.cpp
  parallel/flat_block.cpp
  parallel/parallel_model.cpp
  tracking.cpp
  trainer.cpp)
set_target_properties(cairn_trainer PROPERTIES OUTPUT_NAME cairn-trainer)
target_link_libraries(cairn_trainer PUBLIC cairn_trainer_base PRIVATE cairn)
cairn_use_torch(cairn_trainer)
