# cairn_add_plugin(NAME SOURCE...) builds the plugin libcairn_NAME.so as the target cairn_NAME.
function(cairn_add_plugin name)
  set(target cairn_${name})
  set(exports "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map")
  add_library(${target} MODULE ${ARGN})
  target_link_libraries(${target} PRIVATE cairn::plugin_api)
  # Hidden visibility alone still exports the C++ library's templates, hence the version script.
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}" "LINKER:-z,defs" "LINKER:-z,nodelete")
  set_target_properties(${target} PROPERTIES
    C_VISIBILITY_PRESET hidden
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    LINK_DEPENDS "${exports}")
endfunction()
