foreach(target IN ITEMS cairn_core
    cairn_encoding cairn_json cairn_safetensors cairn_shards cairn_model_folder cairn_resumable cairn_zstd cairn_planes
    cairn_compression cairn_ddp_full cairn_zero_sharded cairn_hf_export cairn_torch_reader)
  if(CAIRN_BUILD_FUZZERS)
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
  endif()
endforeach()

add_library(cairn_fuzz_entry OBJECT entry.cpp)
target_link_libraries(cairn_fuzz_entry PUBLIC cairn::plugin_api cairn_test_support)

add_library(cairn_torch_samples STATIC EXCLUDE_FROM_ALL torch_samples.cpp)
target_link_libraries(cairn_torch_samples PRIVATE
  cairn_external::deflate cairn_test_support cairn_torch_reader nlohmann_json::nlohmann_json)

# cairn_add_fuzzer(NAME RUNS LIBRARY...) builds NAME.cpp as fuzz_NAME, with a test of that many runs.
function(cairn_add_fuzzer name runs)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE cairn_fuzz_entry ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  if(CAIRN_BUILD_FUZZERS)
    add_test(NAME Fuzz.${name} COMMAND fuzz_${name} -seed=1 -runs=${runs} -reload=0)
    set_tests_properties(Fuzz.${name} PROPERTIES LABELS fuzz)
    add_dependencies(cairn_fuzzers fuzz_${name})
  else()
    # It is still a target, so that clang-tidy sees it.
    set_target_properties(fuzz_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

add_custom_target(cairn_fuzzers)
cairn_add_fuzzer(safetensors 20000 cairn_safetensors)
cairn_add_fuzzer(index 20000 cairn_json cairn_model_folder cairn_resumable)
target_sources(fuzz_index PRIVATE "${PROJECT_SOURCE_DIR}/plugins/zero_sharded/layout.cpp")
cairn_add_fuzzer(manifest 5000 cairn_round_trip)
cairn_add_fuzzer(containers 10000 cairn_planes cairn_xxh3 cairn_zstd)
cairn_add_fuzzer(text 20000 cairn_core_private)
foreach(name IN ITEMS pickle torch_file)
  cairn_add_fuzzer(${name} 2000 cairn_torch_samples)
endforeach()
