# How other builds find an installed Cairn: find_package and pkg-config.
include(CMakePackageConfigHelpers)

set(cmake_dir "${CMAKE_INSTALL_LIBDIR}/cmake/cairn")
set(pkgconfig_dir "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

install(TARGETS cairn_plugin_api EXPORT cairnPluginTargets)
foreach(target IN ITEMS cairn_plugin_api cairn_core)
  set_property(TARGET ${target} APPEND PROPERTY
    INTERFACE_INCLUDE_DIRECTORIES "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
endforeach()
set_target_properties(cairn_plugin_api PROPERTIES EXPORT_NAME plugin_api)
set_target_properties(cairn_core PROPERTIES EXPORT_NAME core)
install(EXPORT cairnPluginTargets NAMESPACE cairn:: DESTINATION "${cmake_dir}")
install(EXPORT cairnLibraryTargets NAMESPACE cairn:: DESTINATION "${cmake_dir}")

configure_package_config_file(cairnConfig.cmake.in cairnConfig.cmake
  INSTALL_DESTINATION "${cmake_dir}" PATH_VARS CAIRN_INSTALL_LIBTORCH NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(cairnConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES
  "${CMAKE_CURRENT_BINARY_DIR}/cairnConfig.cmake"
  "${CMAKE_CURRENT_BINARY_DIR}/cairnConfigVersion.cmake"
  "${PROJECT_SOURCE_DIR}/packaging/cmake/CairnLibTorch.cmake"
  DESTINATION "${cmake_dir}")
install(DIRECTORY "${PROJECT_SOURCE_DIR}/plugin_api/cmake/" DESTINATION "${cmake_dir}")

set(up_to_prefix "/")
cmake_path(RELATIVE_PATH up_to_prefix BASE_DIRECTORY "/${pkgconfig_dir}")
set(pkgconfig_files cairn-plugin-api.pc)
if(CAIRN_WITH_TORCH)
  list(APPEND pkgconfig_files cairn.pc)
endif()
foreach(file IN LISTS pkgconfig_files)
  configure_file(${file}.in ${file} @ONLY)
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/${file}" DESTINATION "${pkgconfig_dir}")
endforeach()
