cairn_add_test(cairn_policy_test local_line_test.cpp
  name_clash_test.cpp placement_test.cpp retention_test.cpp schedule_test.cpp sharing_test.cpp
  start_test.cpp)
target_link_libraries(cairn_policy_test PRIVATE cairn_core_private)
