foreach(example IN ITEMS actor_critic hybrid)
  add_executable(example_${example} ${example}/main.cpp)
  set_target_properties(example_${example} PROPERTIES
    OUTPUT_NAME ${example} RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/examples")
  target_link_libraries(example_${example} PRIVATE cairn::cairn)
  cairn_use_torch(example_${example})
endforeach()
