set(strict -pedantic-errors -Wconversion -Wshadow -Wundef)

add_library(cairn_abi_pins OBJECT pins.c pins.cpp)
target_link_libraries(cairn_abi_pins PRIVATE cairn::plugin_api)
target_compile_options(cairn_abi_pins PRIVATE ${strict})
set_target_properties(cairn_abi_pins PROPERTIES C_STANDARD 11 C_EXTENSIONS OFF CXX_STANDARD 20)

# The headers of the next minor version, as far as can be foreseen: each struct that starts with `size` is longer.
foreach(header IN ITEMS plugin.h extensions.h)
  set(path "${PROJECT_SOURCE_DIR}/plugin_api/include/cairn/${header}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
  file(READ "${path}" text)
  string(REGEX REPLACE "({\n  uint32_t size;[^}]*)}" "\\1  uint64_t later[LATER_WORDS];\n}" text "${text}")
  string(REGEX REPLACE "(#define CAIRN_ABI_MINOR) ([0-9]+)" "\\1 (\\2 + 1)\n#define LATER_WORDS 32" text "${text}")
  file(CONFIGURE OUTPUT "newer/cairn/${header}" CONTENT "${text}" @ONLY)
endforeach()

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/abi_plugins")
add_custom_target(cairn_abi_plugins)

# Not by cairn_add_plugin, which would bring today's headers.
function(add_abi_plugin name source headers)
  add_library(cairn_${name} MODULE ${source})
  target_include_directories(cairn_${name} PRIVATE "${headers}")
  target_compile_definitions(cairn_${name} PRIVATE NAME="${name}" ${ARGN})
  add_dependencies(cairn_abi_plugins cairn_${name})
endfunction()

foreach(kind IN ITEMS slices deltas)
  add_abi_plugin(frozen_${kind} 1.0/${kind}.c 1.0)
  add_abi_plugin(newer_${kind} newer.c "${CMAKE_CURRENT_BINARY_DIR}/newer" SOURCE="1.0/${kind}.c")
endforeach()

cairn_add_test(cairn_abi_test other_versions_test.cpp)
target_link_libraries(cairn_abi_test PRIVATE cairn_plain_state cairn_encoding)
add_dependencies(cairn_abi_test cairn_abi_pins cairn_abi_plugins)

add_test(NAME Python.TheHeadersDeclareWhatIsFrozenAndPinned COMMAND Python3::Interpreter -B -m pytest -q
  "${CMAKE_CURRENT_SOURCE_DIR}/test_declarations.py")
foreach(version IN ITEMS 1.0 1.1 1.2 1.3 storage-1.0)
  add_test(NAME Abi.NoFrozenFileHasChanged/${version} COMMAND sha256sum --check --quiet --strict SHA256SUMS
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/${version}")
endforeach()
