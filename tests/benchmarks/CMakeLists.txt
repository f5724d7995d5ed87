add_executable(cairn_benchmarks convert_memory.cpp main.cpp plan_at_scale.cpp program.cpp start_up.cpp)
target_link_libraries(cairn_benchmarks PRIVATE cairn_tools cairn_test_support)
add_dependencies(cairn_benchmarks cairn_cli)

add_subdirectory(compression)
add_subdirectory(speed)
