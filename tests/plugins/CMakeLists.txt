cairn_add_test(cairn_plugins_test
  compressed_state_test.cpp
  folder_kinds_test.cpp
  formats_test.cpp
  frozen_test.cpp
  hf_reading_test.cpp
  hf_writing_test.cpp
  overwrite_test.cpp
  planes_damage_test.cpp
  planes_delta_test.cpp
  planes_test.cpp
  read_batch_test.cpp
  safetensors_test.cpp
  seekable_zstd_test.cpp
  shards_test.cpp
  side_files_test.cpp
  source_tensors_test.cpp
  spelling_test.cpp)
target_link_libraries(cairn_plugins_test PRIVATE
  cairn_external::xxhash cairn_external::zstd cairn_planes cairn_round_trip cairn_shards cairn_zstd hwy::hwy
  nlohmann_json::nlohmann_json)

# A program of its own, since of the plugins' tests ThreadSanitizer needs only these.
cairn_add_test(cairn_codecs_test codecs_test.cpp)
target_link_libraries(cairn_codecs_test PRIVATE cairn_planes cairn_round_trip cairn_zstd)

cairn_add_test(cairn_stable_zstd_test stable_zstd_test.cpp)
target_link_libraries(cairn_stable_zstd_test PRIVATE cairn_external::zstd cairn_planes ${CMAKE_DL_LIBS})

foreach(name IN ITEMS ddp_full hf_export zero_sharded)
  set(${name}_may_need "zstd|xxhash|hwy")
endforeach()
set(torch_files_may_need "deflate|zip")
set(s3_may_need "aws-[a-z0-9-]+|crypto|s2n")
get_target_property(shipped cairn_plugins MANUALLY_ADDED_DEPENDENCIES)
list(TRANSFORM shipped REPLACE "^cairn_" "")
foreach(name IN LISTS shipped)
  add_test(NAME Linkage.ExportsOneSymbolAndNeedsOnlyWhatItMay/${name} COMMAND "${CMAKE_COMMAND}"
    "-DLIBRARY=$<TARGET_FILE:cairn_${name}>" "-DNM=${CMAKE_NM}" "-DREADELF=${CMAKE_READELF}"
    "-DMAY_NEED=${${name}_may_need}"
    -P "${PROJECT_SOURCE_DIR}/tests/plugin_api/check_linkage.cmake")
endforeach()

# Python's own libraries, running the reader that docs/formats.md shows, judge the files.
include(../support/ExtractCode.cmake)
cairn_extract_code("${PROJECT_SOURCE_DIR}/docs/formats.md" python documented_reader.py)
add_executable(cairn_write_samples write_samples.cpp)
target_link_libraries(cairn_write_samples PRIVATE cairn_round_trip)
target_compile_options(cairn_write_samples PRIVATE -O0)
add_test(NAME Python.ReadsEachFormatAsDocumented COMMAND Python3::Interpreter -B -m pytest -q -p no:cacheprovider
  "${CMAKE_CURRENT_SOURCE_DIR}/test_documented_readers.py")
set_tests_properties(Python.ReadsEachFormatAsDocumented PROPERTIES ENVIRONMENT
  "PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR};CAIRN_WRITE_SAMPLES=$<TARGET_FILE:cairn_write_samples>")
