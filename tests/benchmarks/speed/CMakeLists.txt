add_library(cairn_bench_bridge MODULE EXCLUDE_FROM_ALL bridge.cpp disk_limit.cpp)
target_link_libraries(cairn_bench_bridge PRIVATE cairn::cairn)
cairn_use_torch(cairn_bench_bridge)

# The section on conversions runs the program.
if(TARGET cairn_cli)
  add_dependencies(cairn_bench_bridge cairn_cli cairn_plugins)
endif()

if(TARGET cairn_s3)
  target_sources(cairn_bench_bridge PRIVATE bare_s3.cpp)
  target_link_libraries(cairn_bench_bridge PRIVATE AWS::aws-c-s3)
endif()
