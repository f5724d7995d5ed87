# The .tar.gz that CPack makes: the installed tree, and the small shared libraries that it needs.

# These are what the program, the core and the plugins link, which LibTorch is not. Left out is what any Linux has:
# the C library, and the C++ runtime if it is the distribution's own.
install(RUNTIME_DEPENDENCY_SET small
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|m|pthread|rt)\\.so"
  POST_EXCLUDE_REGEXES "^(/usr)?/lib[^+]*/lib(stdc\\+\\+|gcc_s)\\.so"
  LIBRARY COMPONENT bundled EXCLUDE_FROM_ALL DESTINATION "${bundled_dir}")

set(CAIRN_ARCHIVE_NAME "cairn-${PROJECT_VERSION}-torch${CAIRN_LIBTORCH_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}"
  CACHE INTERNAL "")
set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME "${CAIRN_ARCHIVE_NAME}")
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};cairn;ALL;/" "${PROJECT_BINARY_DIR};cairn;bundled;/")
set(CPACK_MONOLITHIC_INSTALL ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_GENERATOR "")
include(CPack)
