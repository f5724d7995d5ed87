add_library(cairn_bench_bridge MODULE EXCLUDE_FROM_ALL bridge.cpp disk_limit.cpp)
target_link_libraries(cairn_bench_bridge PRIVATE cairn::cairn)
cairn_use_torch(cairn_bench_bridge)
