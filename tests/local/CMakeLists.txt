cairn_add_test(cairn_local_test
  copies_test.cpp
  finish_test.cpp
  history_test.cpp
  hosts.cpp
  lanes_test.cpp
  mirror_test.cpp
  recovery_test.cpp
  settings_test.cpp
  traffic_test.cpp
  transport_test.cpp)
target_link_libraries(cairn_local_test PRIVATE cairn_plain_state)
