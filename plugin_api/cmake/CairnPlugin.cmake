# cairn_add_plugin(NAME SOURCE...) builds the format plugin libcairn_NAME.so as the target cairn_NAME.
function(cairn_add_plugin name)
  _cairn_add_module(${name} plugin.map ${ARGN})
endfunction()

# cairn_add_storage(SCHEME SOURCE...) does the same for a storage plugin.
function(cairn_add_storage scheme)
  _cairn_add_module(${scheme} storage.map ${ARGN})
endfunction()

function(_cairn_add_module name version_script)
  set(target cairn_${name})
  set(exports "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${version_script}")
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
