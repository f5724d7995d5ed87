add_executable(cairn_benchmarks convert_memory.cpp llama.cpp local_at_scale.cpp main.cpp plan_at_scale.cpp
  program.cpp run_age.cpp start_up.cpp)
target_link_libraries(cairn_benchmarks PRIVATE cairn_plain_state)
add_dependencies(cairn_benchmarks cairn_cli)

add_subdirectory(compression)
add_subdirectory(speed)
