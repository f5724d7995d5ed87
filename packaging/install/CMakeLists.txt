# What `cmake --install` leaves. Nothing in it names its own prefix, so the tree can be moved.
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Where libraries are installed, within the prefix")
endif()
include(GNUInstallDirs)

set(bundled_dir "${CMAKE_INSTALL_LIBDIR}/cairn/bundled")
get_target_property(plugins cairn_plugins MANUALLY_ADDED_DEPENDENCIES)

# To make room for another RPATH, CMake pads the build's with empty entries, which make a program load libraries
# from its working directory. A build tree that is laid out as the installed one needs no other RPATH.
set(same_layout OFF)
if(PROJECT_IS_TOP_LEVEL AND CMAKE_INSTALL_BINDIR STREQUAL "bin" AND CMAKE_INSTALL_LIBDIR STREQUAL "lib")
  set(same_layout ON)
endif()

# cairn_install_binaries(FOLDER TARGET... [OPTION...]) installs targets, and says where they look for libraries.
function(cairn_install_binaries folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXPORT;RUNTIME_DEPENDENCY_SET" "")
  # LibTorch's folder comes before the bundled one, since it may hold the newer C++ runtime that LibTorch needs.
  foreach(searched IN ITEMS "${CMAKE_INSTALL_LIBDIR}" "${CAIRN_INSTALL_LIBTORCH}/lib" "${bundled_dir}")
    file(RELATIVE_PATH relative "/${folder}" "/${searched}")
    list(APPEND rpath "$ORIGIN/${relative}")
  endforeach()
  if(CAIRN_WITH_TORCH)
    list(APPEND rpath "${CAIRN_LIBTORCH}/lib")
  endif()
  set_target_properties(${arg_UNPARSED_ARGUMENTS} PROPERTIES
    INSTALL_RPATH "${rpath}" INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ${same_layout})
  install(TARGETS ${ARGN} DESTINATION "${folder}")
endfunction()

if(CAIRN_WITH_TORCH)
  cairn_install_binaries("${CMAKE_INSTALL_LIBDIR}" cairn EXPORT cairnLibraryTargets)
  install(DIRECTORY "${PROJECT_SOURCE_DIR}/host/torch/include/" TYPE INCLUDE)
endif()
cairn_install_binaries("${CMAKE_INSTALL_LIBDIR}" cairn_core EXPORT cairnLibraryTargets RUNTIME_DEPENDENCY_SET small)
cairn_install_binaries("${CMAKE_INSTALL_LIBDIR}/${CAIRN_PLUGIN_SUBDIR}" ${plugins} RUNTIME_DEPENDENCY_SET small)
foreach(layer IN ITEMS plugin_api host/core)
  install(DIRECTORY "${PROJECT_SOURCE_DIR}/${layer}/include/" TYPE INCLUDE)
endforeach()
include(Exports.cmake)
include(Licenses.cmake)

if(CAIRN_BUILD_PROGRAM)
  cairn_install_binaries("${CMAKE_INSTALL_BINDIR}" cairn_cli RUNTIME_DEPENDENCY_SET small)
  if(CAIRN_WITH_TORCH)
    cairn_install_binaries("${CMAKE_INSTALL_LIBDIR}" cairn_trainer)
  endif()
  install(DIRECTORY "${PROJECT_SOURCE_DIR}/configs" "${PROJECT_SOURCE_DIR}/plugin_api/template"
    DESTINATION "${CMAKE_INSTALL_DATADIR}/cairn" USE_SOURCE_PERMISSIONS)
  install(FILES "${PROJECT_SOURCE_DIR}/README.md" TYPE DOC)
  # The manual, and what it links to.
  foreach(folder IN ITEMS docs configs host/examples plugin_api/include plugin_api/template)
    install(DIRECTORY "${PROJECT_SOURCE_DIR}/${folder}/" DESTINATION "${CMAKE_INSTALL_DOCDIR}/${folder}")
  endforeach()
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(Archive.cmake)
endif()
