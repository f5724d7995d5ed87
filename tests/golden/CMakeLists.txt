add_library(cairn_golden STATIC golden.cpp)
target_link_libraries(cairn_golden PUBLIC cairn_tools cairn_test_support PRIVATE Boost::headers)
target_compile_options(cairn_golden PRIVATE -O0)

cairn_add_test(cairn_golden_test bucket_test.cpp hosts_test.cpp load_test.cpp)
target_link_libraries(cairn_golden_test PRIVATE cairn_golden cairn_plain_state cairn_test_bucket)

foreach(maker IN ITEMS make_bucket_run make_hosts_run)
  add_executable(${maker} EXCLUDE_FROM_ALL ${maker}.cpp)
  target_link_libraries(${maker} PRIVATE cairn_plain_state cairn_test_bucket)
endforeach()

if(CAIRN_WITH_TORCH)
  cairn_add_test(cairn_golden_train_test train_test.cpp)
  target_link_libraries(cairn_golden_train_test PRIVATE cairn_golden cairn_test_process nlohmann_json::nlohmann_json)

  cairn_add_test(cairn_golden_library_test library_test.cpp)
  target_link_libraries(cairn_golden_library_test PRIVATE cairn_golden cairn_thread_ranks)

  foreach(maker IN ITEMS make_library_run make_merged_run)
    add_executable(${maker} EXCLUDE_FROM_ALL ${maker}.cpp)
    target_link_libraries(${maker} PRIVATE cairn_test_support cairn_thread_ranks)
    cairn_use_torch(${maker})
  endforeach()
endif()

foreach(version IN ITEMS 1.0 1.1 1.2 1.3 1.4 1.5 1.6)
  add_test(NAME Golden.NoFileHasChanged/${version} COMMAND sha256sum --check --quiet --strict SHA256SUMS
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/${version}")
endforeach()
add_test(NAME Python.ReadsTheGoldenPlanesAsDocumented COMMAND Python3::Interpreter -B -m pytest -q
  "${CMAKE_CURRENT_SOURCE_DIR}/test_planes.py")
