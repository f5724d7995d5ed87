add_executable(print_logits print_logits.cpp)
target_link_libraries(print_logits PRIVATE cairn_trainer cairn::cairn)
cairn_use_torch(print_logits)

add_executable(write_torch_archives write_torch_archives.cpp)
cairn_use_torch(write_torch_archives)

# Importing PyTorch and transformers takes longer than most of these tests, so they share a process.
set(pytest Python3::Interpreter -B -m pytest "${CMAKE_CURRENT_SOURCE_DIR}")
add_test(NAME interop COMMAND ${pytest} -m "not hub")
# `make test-large-files` runs the one that moves gigabytes. tests/bucket/test_training.py has it with a small model.
add_test(NAME interop_hub
  COMMAND ${pytest} -m hub --capture=no "--ignore=${CMAKE_CURRENT_SOURCE_DIR}/test_hub_bucket.py")
set_tests_properties(interop interop_hub PROPERTIES
  ENVIRONMENT "CAIRN_BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_BINARY_DIR}/python"
  TIMEOUT 900)
# Starts first, since it is the longest.
set_tests_properties(interop PROPERTIES COST 100)
set_tests_properties(interop_hub PROPERTIES LABELS hub SKIP_REGULAR_EXPRESSION "SKIPPED \\[")
