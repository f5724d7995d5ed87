set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/broken_plugins")

# The template under another entry, for broken.c to wrap. On its own, it is a library but no plugin.
add_library(cairn_sound_template OBJECT "${PROJECT_SOURCE_DIR}/plugin_api/template/template.c")
target_link_libraries(cairn_sound_template PRIVATE cairn::plugin_api)
target_compile_definitions(cairn_sound_template PRIVATE cairn_plugin_entry=template_entry)
add_library(cairn_no_entry MODULE $<TARGET_OBJECTS:cairn_sound_template>)

add_custom_target(cairn_broken_plugins)
add_dependencies(cairn_broken_plugins cairn_no_entry)
foreach(name IN ITEMS
    wrong_bytes overruns one_world_size skips_scalars refuses_empty plans_gap plans_overlap ignores_write_error
    ignores_read_error leaves_file_open writes_outside writes_manifest crashes exits lacks_read next_major
    saves_on_rank_zero drops_long_names refuses_long_names fails_by_option invents_tensors)
  string(TOUPPER ${name} fault)
  cairn_add_plugin(${name} broken.c $<TARGET_OBJECTS:cairn_sound_template>)
  target_compile_definitions(cairn_${name} PRIVATE FAULT=${fault} NAME="${name}")
  add_dependencies(cairn_broken_plugins cairn_${name})
endforeach()

# Another version of the template, under the template's own name.
add_library(cairn_next_template MODULE broken.c $<TARGET_OBJECTS:cairn_sound_template>)
target_link_libraries(cairn_next_template PRIVATE cairn::plugin_api)
target_compile_definitions(cairn_next_template PRIVATE FAULT=NEXT_VERSION NAME="template")
set_target_properties(cairn_next_template PROPERTIES
  OUTPUT_NAME cairn_template LIBRARY_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/next_version")
add_dependencies(cairn_broken_plugins cairn_next_template)

add_library(cairn_sound_storage OBJECT "${PROJECT_SOURCE_DIR}/plugin_api/template/storage.c")
target_link_libraries(cairn_sound_storage PRIVATE cairn::plugin_api)
target_compile_definitions(cairn_sound_storage PRIVATE cairn_storage_entry=sound_storage_entry)
cairn_add_storage(broken_storage broken_storage.c $<TARGET_OBJECTS:cairn_sound_storage>)
set_target_properties(cairn_broken_storage PROPERTIES
  OUTPUT_NAME cairn_dir LIBRARY_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/storage")
add_dependencies(cairn_broken_plugins cairn_broken_storage)

# The suite forks, so no test in this program may start a thread, as making a cairn::Plugin does.
cairn_add_test(cairn_conformance_test loading_test.cpp options_test.cpp storage_suite_test.cpp suite_test.cpp)
target_link_libraries(cairn_conformance_test PRIVATE cairn_tools)
add_dependencies(cairn_conformance_test cairn_abi_plugins cairn_broken_plugins cairn_packed cairn_template)
