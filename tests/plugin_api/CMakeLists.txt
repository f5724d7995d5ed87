add_library(cairn_round_trip STATIC round_trip.cpp)
target_link_libraries(cairn_round_trip PUBLIC cairn_core_private cairn_test_support)
target_compile_options(cairn_round_trip PRIVATE -O0)

add_library(cairn_relay SHARED relay.c)
target_link_libraries(cairn_relay PRIVATE cairn::plugin_api)
set_target_properties(cairn_relay PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

include(../support/ExtractCode.cmake)
set(guide "${PROJECT_SOURCE_DIR}/docs/writing-a-plugin.md")
cairn_extract_code("${guide}" cpp guide/packed.cpp)
cairn_extract_code("${guide}" cmake guide/CMakeLists.txt)

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/plugins")
cairn_add_plugin(template "${PROJECT_SOURCE_DIR}/plugin_api/template/template.c")
cairn_add_plugin(packed "${CMAKE_CURRENT_BINARY_DIR}/guide/packed.cpp")
target_compile_options(cairn_template PRIVATE -pedantic)

cairn_add_test(cairn_plugin_api_test slice_test.cpp wrapper_test.cpp)
target_link_libraries(cairn_plugin_api_test PRIVATE cairn_relay cairn_round_trip)
target_compile_definitions(cairn_plugin_api_test PRIVATE CAIRN_RELAY="$<TARGET_FILE:cairn_relay>")
add_dependencies(cairn_plugin_api_test cairn_template cairn_packed)

function(add_out_of_tree_test test name folder)
  add_test(NAME ${test} COMMAND "${CMAKE_COMMAND}"
    "-DNAME=${name}" "-DFOLDER=${folder}" "-DPLUGIN_API=${PROJECT_SOURCE_DIR}/plugin_api"
    "-DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/out_of_tree/${name}"
    "-DGENERATOR=${CMAKE_GENERATOR}" "-DMAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}"
    "-DC_COMPILER=${CMAKE_C_COMPILER}" "-DCXX_COMPILER=${CMAKE_CXX_COMPILER}"
    "-DNM=${CMAKE_NM}" "-DREADELF=${CMAKE_READELF}"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/build_out_of_tree.cmake")
endfunction()
add_out_of_tree_test(Template.BuildsAgainstPluginApiAlone template "${PROJECT_SOURCE_DIR}/plugin_api/template")
add_out_of_tree_test(Guide.BuildsAgainstPluginApiAlone packed "${CMAKE_CURRENT_BINARY_DIR}/guide")
