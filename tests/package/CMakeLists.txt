# The plugin that the guide shows, as a project.
include(../support/ExtractCode.cmake)
cairn_extract_code("${PROJECT_SOURCE_DIR}/docs/writing-a-plugin.md" cpp guide/packed.cpp)
cairn_extract_code("${PROJECT_SOURCE_DIR}/docs/writing-a-plugin.md" cmake guide/CMakeLists.txt)

# What the outside projects need to know to find the libraries that this build found.
set(settings "")
foreach(name IN ITEMS CMAKE_PREFIX_PATH CMAKE_EXE_LINKER_FLAGS CMAKE_CXX_COMPILER_LAUNCHER CMAKE_CUDA_COMPILER
    CMAKE_CUDA_HOST_COMPILER CMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit CUDAToolkit_ROOT Torch_DIR)
  if(${name})
    string(APPEND settings "set(${name} \"${${name}}\" CACHE STRING \"\")\n")
  endif()
endforeach()
file(GENERATE OUTPUT like_this_build.cmake CONTENT "${settings}")

set(environment
  "SOURCE_DIR=${PROJECT_SOURCE_DIR}" "BUILD_DIR=${PROJECT_BINARY_DIR}"
  "ARCHIVE=${CMAKE_CURRENT_BINARY_DIR}/${CAIRN_ARCHIVE_NAME}.tar.gz" "LIBTORCH=${CAIRN_LIBTORCH}"
  "CMAKE=${CMAKE_COMMAND}" "CMAKE_GENERATOR=${CMAKE_GENERATOR}" "CC=${CMAKE_C_COMPILER}" "CXX=${CMAKE_CXX_COMPILER}")

add_test(NAME Package.IsMade COMMAND "${CMAKE_CPACK_COMMAND}"
  --config "${PROJECT_BINARY_DIR}/CPackConfig.cmake" -B "${CMAKE_CURRENT_BINARY_DIR}")
set_tests_properties(Package.IsMade PROPERTIES FIXTURES_SETUP archive LABELS package)

function(add_package_test name script)
  add_test(NAME ${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/${script}" ${ARGN})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${environment}" FIXTURES_REQUIRED archive LABELS package SKIP_RETURN_CODE 77 TIMEOUT 900)
endfunction()

add_package_test(Package.TrainsResumesAndExportsWithTheBuildOutOfReach training_test.sh)
add_package_test(Package.NeedsOnlyLibTorchWhereverThatLies another_machine_test.sh)
add_package_test(Package.EveryCommandButTrainRunsWithoutLibTorch without_libtorch_test.sh)
add_package_test(Package.HasTheLicenseOfEachLibraryInIt licenses_test.sh)
add_package_test(Package.HeadersCompileAloneAndIncludeNothingPrivate headers_test.sh)
add_package_test(Package.EveryLinkInItsManualLeadsSomewhere manual_test.sh)
add_package_test(Package.PluginsBuildWithFindPackageAndNoLibTorch plugin_author_test.sh)
add_package_test(Package.ProjectBuildsWithFindPackage find_package_test.sh)
add_package_test(Package.ProjectAndPluginBuildWithPkgConfig pkg_config_test.sh)
add_package_test(Package.AnOldLibTorchIsRefusedUntilANewOneIsNamed libtorch_test.sh)
add_package_test(Source.TheNcclHeaderIsTheOneThatCameWithLibTorch nccl_header_test.sh)
add_package_test(Source.ProjectIsConfiguredWithFetchContent fetch_content_test.sh --plan-only)
add_package_test(Source.ProjectBuildsWithFetchContent fetch_content_test.sh)
add_package_test(Source.TheProgramIsConfiguredWithoutLibTorch configure_without_torch_test.sh)
add_package_test(Source.LicensesComeFromCondaPipOrDebianAndNoneMayBeMissing license_sources_test.sh)
add_package_test(Source.BootstrapReplacesOnlyItsOwnToolchain bootstrap_test.sh)
# It builds all of the library again, and so has a target of its own.
set_tests_properties(Source.ProjectBuildsWithFetchContent PROPERTIES LABELS rebuild)
set_tests_properties(Source.ProjectBuildsWithFetchContent Source.ProjectIsConfiguredWithFetchContent
  Source.BootstrapReplacesOnlyItsOwnToolchain
  Source.TheNcclHeaderIsTheOneThatCameWithLibTorch Source.TheProgramIsConfiguredWithoutLibTorch
  Source.LicensesComeFromCondaPipOrDebianAndNoneMayBeMissing PROPERTIES FIXTURES_REQUIRED "")
