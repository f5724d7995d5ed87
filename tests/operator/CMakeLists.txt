cairn_add_test(cairn_operator_test mirror.cpp model.cpp operator.cpp operator_test.cpp scan.cpp)
target_link_libraries(cairn_operator_test PRIVATE cairn_plain_state cairn_test_bucket)
