add_library(cairn_thread_ranks STATIC thread_ranks.cpp)
target_link_libraries(cairn_thread_ranks PUBLIC cairn_private)
cairn_use_torch(cairn_thread_ranks)

cairn_add_test(cairn_ranks_test agreement_test.cpp layouts_test.cpp)
target_link_libraries(cairn_ranks_test PRIVATE cairn_plain_state cairn_thread_ranks)

cairn_add_test(cairn_library_test
  changes_test.cpp moving_test.cpp optimizers_test.cpp sampler_test.cpp several_things_test.cpp shapes_test.cpp
  stock_parts_test.cpp tracking_test.cpp)
target_link_libraries(cairn_library_test PRIVATE cairn_thread_ranks cairn_tools nlohmann_json::nlohmann_json)

