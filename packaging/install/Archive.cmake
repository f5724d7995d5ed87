# The .tar.gz that CPack makes: the installed tree, the small shared libraries that it needs, and their licences.

# These are what the program, the core and the plugins link, which LibTorch is not. Left out is what any Linux has:
# the C library, and the C++ runtime if it is the distribution's own.
set(c_library "^ld-linux" "^lib(c|dl|m|pthread|rt)[.]so")
set(system_cxx_runtime "^(/usr)?/lib[^+]*/lib(stdc[+][+]|gcc_s)[.]so")
install(RUNTIME_DEPENDENCY_SET small PRE_EXCLUDE_REGEXES ${c_library} POST_EXCLUDE_REGEXES ${system_cxx_runtime}
  LIBRARY COMPONENT bundled EXCLUDE_FROM_ALL DESTINATION "${bundled_dir}")

# install() does not tell where it found those libraries, so the same search runs again for their licences.
set(binaries cairn_core ${plugins})
if(CAIRN_BUILD_PROGRAM)
  list(APPEND binaries cairn_cli)
endif()
list(TRANSFORM binaries REPLACE "(.+)" "$<TARGET_FILE:\\1>")
cairn_install_licenses(bundled "
  set(binaries [[${binaries}]])
  set(skipped [==[^libcairn;${c_library}]==])
  file(GET_RUNTIME_DEPENDENCIES RESOLVED_DEPENDENCIES_VAR files LIBRARIES \${binaries}
    PRE_EXCLUDE_REGEXES \${skipped} POST_EXCLUDE_REGEXES [==[${system_cxx_runtime}]==])")

set(flavour "torch${CAIRN_LIBTORCH_VERSION}")
if(NOT CAIRN_WITH_TORCH)
  set(flavour "notorch")
endif()
set(CAIRN_ARCHIVE_NAME "cairn-${PROJECT_VERSION}-${flavour}-linux-${CMAKE_SYSTEM_PROCESSOR}" CACHE INTERNAL "")
set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME "${CAIRN_ARCHIVE_NAME}")
foreach(component IN ITEMS ALL bundled licenses)
  list(APPEND CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};cairn;${component};/")
endforeach()
set(CPACK_MONOLITHIC_INSTALL ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_GENERATOR "")
include(CPack)
