# What the wheel holds besides the package's Python files. auditwheel then adds the shared libraries that these need.
get_target_property(plugins cairn_plugins MANUALLY_ADDED_DEPENDENCIES)

# Hidden visibility alone still exports the C++ library's templates.
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/module.map")
target_link_options(cairn_python PRIVATE "LINKER:--version-script=${exports}")
set_property(TARGET cairn_python APPEND PROPERTY LINK_DEPENDS "${exports}")

# The library's source says why the module links it.
add_library(cairn_exception_state SHARED exception_state.c)
set_target_properties(cairn_exception_state PROPERTIES
  OUTPUT_NAME stdc++ SUFFIX .so.6 LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(cairn_python PRIVATE cairn_exception_state)
target_link_options(cairn_python PRIVATE LINKER:--undefined=__cxa_get_globals)

set_target_properties(cairn_cli cairn_python ${plugins} PROPERTIES SKIP_BUILD_RPATH ON)
install(TARGETS cairn_cli cairn_python DESTINATION cairn COMPONENT wheel)
install(TARGETS ${plugins} DESTINATION "cairn/${CAIRN_PLUGIN_SUBDIR}" COMPONENT wheel)
install(FILES _cairn_command.py DESTINATION . COMPONENT wheel)
# conda's compiler adds its own folder to every RPATH, and auditwheel leaves that where it has nothing to add.
install(CODE [[
  file(GLOB_RECURSE installed "${CMAKE_INSTALL_PREFIX}/cairn/*.so")
  execute_process(COMMAND patchelf --remove-rpath "${CMAKE_INSTALL_PREFIX}/cairn/cairn" ${installed}
    COMMAND_ERROR_IS_FATAL ANY)]] COMPONENT wheel)

# The licences go to the wheel's .dist-info/licenses: first those of the headers that are compiled in, then those of
# the shared and the static libraries.
set(CMAKE_INSTALL_DOCDIR "${SKBUILD_METADATA_DIR}")
include(../install/Licenses.cmake)
set(binaries cairn_cli cairn_python ${plugins})
list(TRANSFORM binaries REPLACE "(.+)" "$<TARGET_FILE:\\1>")
cairn_install_licenses(licenses "
  set(binaries [[${binaries}]])
  file(GET_RUNTIME_DEPENDENCIES RESOLVED_DEPENDENCIES_VAR files LIBRARIES \${binaries}
    PRE_EXCLUDE_REGEXES [[^ld-linux]] [==[^lib(c|dl|m|pthread|rt)[.]so]==])
  list(APPEND files [[$<TARGET_FILE:CUDA::cudart_static>]] [[${nanobind_DIR}/nanobind-config.cmake]])")
