# The licence texts of other people's code in Cairn's packages. Only packaging installs them, so that a plain
# `cmake --install` works wherever the libraries came from. The component `licenses` has those of the code that is
# compiled in, and Archive.cmake adds those of the shared libraries that it copies.
set(CAIRN_SUPPLIED_LICENSES "" CACHE PATH "Licence texts for libraries that came in no conda, pip or Debian package")

# cairn_install_licenses(COMPONENT CODE) installs the licences of the files that CODE puts in the variable `files`.
function(cairn_install_licenses component code)
  install(CODE "
    include([[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CopyLicenses.cmake]])
    ${code}
    cmake_path(APPEND CMAKE_INSTALL_PREFIX [[${CMAKE_INSTALL_DOCDIR}/licenses]] OUTPUT_VARIABLE destination)
    cairn_copy_licenses(DESTINATION \"\${destination}\" DOWNLOADS [[${CMAKE_CURRENT_BINARY_DIR}/downloads]]
      SUPPLIED [[${CAIRN_SUPPLIED_LICENSES}]] FILES \${files})"
    COMPONENT ${component} EXCLUDE_FROM_ALL)
endfunction()

# cairn_compiles_in(TARGET HEADER) names a library whose headers put code into Cairn, by one of those headers.
set(compiled_in "")
function(cairn_compiles_in target header)
  get_target_property(folders ${target} INTERFACE_INCLUDE_DIRECTORIES)
  find_file(found "${header}" HINTS ${folders} NO_CACHE NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH)
  # A header that is not found fails the packaging, and not the build.
  if(NOT found)
    set(found "/${header}")
  endif()
  set(compiled_in ${compiled_in} "${found}" PARENT_SCOPE)
endfunction()

cairn_compiles_in(Boost::headers boost/version.hpp)
cairn_compiles_in(cairn_external::xxhash xxhash.h)
cairn_compiles_in(cairn_external::zstd zstd.h)
cairn_compiles_in(fmt::fmt fmt/format.h)
cairn_compiles_in(hwy::hwy hwy/highway.h)
cairn_compiles_in(nlohmann_json::nlohmann_json nlohmann/json.hpp)
cairn_compiles_in(spdlog::spdlog spdlog/spdlog.h)
cairn_compiles_in(tomlplusplus::tomlplusplus toml++/toml.h)
if(CAIRN_BUILD_PROGRAM)
  cairn_compiles_in(CLI11::CLI11 CLI/CLI.hpp)
endif()
if(CAIRN_WITH_TORCH)
  list(APPEND compiled_in "${CAIRN_LIBTORCH}/include/ATen/ATen.h")
endif()
cairn_install_licenses(licenses "set(files [[${compiled_in}]])")
