# Builds within Cairn, or by itself: cmake -S . -B build -DCMAKE_PREFIX_PATH=/path/to/cairn
cmake_minimum_required(VERSION 3.25)
if(NOT TARGET cairn::cairn)
  project(cairn_examples LANGUAGES CXX)
  find_package(cairn 1 REQUIRED COMPONENTS library)
endif()

foreach(example IN ITEMS actor_critic data_loader hybrid)
  add_executable(example_${example} ${example}/main.cpp)
  set_target_properties(example_${example} PROPERTIES
    OUTPUT_NAME ${example} RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/examples")
  target_link_libraries(example_${example} PRIVATE cairn::cairn)
  if(COMMAND cairn_use_torch)
    cairn_use_torch(example_${example})
  endif()
endforeach()
