add_library(cairn_bench_bridge MODULE EXCLUDE_FROM_ALL bridge.cpp disk_limit.cpp)
target_link_libraries(cairn_bench_bridge PRIVATE cairn::cairn)
cairn_use_torch(cairn_bench_bridge)

if(TARGET cairn_s3)
  target_sources(cairn_bench_bridge PRIVATE bare_s3.cpp)
  target_link_libraries(cairn_bench_bridge PRIVATE AWS::aws-c-s3)
endif()
