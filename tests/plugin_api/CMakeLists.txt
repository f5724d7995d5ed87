add_library(cairn_round_trip STATIC round_trip.cpp)
target_link_libraries(cairn_round_trip PUBLIC cairn_tools cairn_test_support)
target_compile_options(cairn_round_trip PRIVATE -O0)

add_library(cairn_relay SHARED relay.c)
target_link_libraries(cairn_relay PRIVATE cairn::plugin_api)
set_target_properties(cairn_relay PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

include(../support/ExtractCode.cmake)
set(guide "${PROJECT_SOURCE_DIR}/docs/writing-a-plugin.md")
cairn_extract_code("${guide}" cpp guide/packed.cpp)

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/plugins")
cairn_add_plugin(template "${PROJECT_SOURCE_DIR}/plugin_api/template/template.c")
cairn_add_plugin(packed "${CMAKE_CURRENT_BINARY_DIR}/guide/packed.cpp")
target_compile_options(cairn_template PRIVATE -pedantic)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/storage_plugins")
cairn_add_storage(dir "${PROJECT_SOURCE_DIR}/plugin_api/template/storage.c")
target_compile_options(cairn_dir PRIVATE -pedantic)

cairn_add_test(cairn_plugin_api_test slice_test.cpp wrapper_test.cpp)
target_link_libraries(cairn_plugin_api_test PRIVATE cairn_relay cairn_round_trip)
target_compile_definitions(cairn_plugin_api_test PRIVATE CAIRN_RELAY="$<TARGET_FILE:cairn_relay>")
add_dependencies(cairn_plugin_api_test cairn_template cairn_packed)
