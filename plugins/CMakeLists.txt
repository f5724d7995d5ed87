set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/${CAIRN_PLUGIN_SUBDIR}")

add_library(cairn_plugin_common STATIC
  common/balance.cpp
  common/encoding.cpp
  common/json.cpp
  common/read_batch.cpp
  common/safetensors_read.cpp
  common/safetensors_write.cpp
  common/shards.cpp
  common/training_state.cpp
  common/weight_map.cpp
  common/whole_tensors.cpp)
target_include_directories(cairn_plugin_common PUBLIC .)
target_link_libraries(cairn_plugin_common
  PUBLIC cairn::plugin_api
  PRIVATE nlohmann_json::nlohmann_json)
set_target_properties(cairn_plugin_common PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

# These two are apart from the rest, so that only the plugins that compress need zstd and Highway.
add_library(cairn_frames STATIC
  common/frames.cpp
  common/seek_table.cpp
  common/zstd_decoder.cpp
  common/zstd_encoder.cpp)
target_link_libraries(cairn_frames PUBLIC cairn_plugin_common PRIVATE cairn_external::zstd)
set_target_properties(cairn_frames PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

add_library(cairn_planes STATIC
  common/planes/chunk.cpp
  common/planes/codes.cpp
  common/planes/decoder.cpp
  common/planes/elements.cpp
  common/planes/encoder.cpp
  common/planes/grouping.cpp
  common/planes/plane.cpp
  common/planes/strand.cpp
  common/planes/table.cpp)
# Highway includes each of these in itself, once for each instruction set.
set_source_files_properties(common/planes/codes.cpp common/planes/elements.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(cairn_planes
  PUBLIC cairn_frames
  PRIVATE cairn_xxh3 cairn_external::zstd hwy::hwy)
set_target_properties(cairn_planes PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

cairn_add_plugin(ddp_full
  ddp_full/plugin.cpp)
cairn_add_plugin(zero_sharded
  zero_sharded/layout.cpp
  zero_sharded/plugin.cpp
  zero_sharded/reader.cpp)
cairn_add_plugin(hf_export
  hf_export/casting.cpp
  hf_export/compression.cpp
  hf_export/config_json.cpp
  hf_export/header_metadata.cpp
  hf_export/layout.cpp
  hf_export/plugin.cpp
  hf_export/reader.cpp
  hf_export/side_files.cpp
  hf_export/unpack.cpp)
target_link_libraries(cairn_hf_export PRIVATE cairn_planes)

add_custom_target(cairn_plugins)
foreach(plugin IN ITEMS cairn_ddp_full cairn_zero_sharded cairn_hf_export)
  target_link_libraries(${plugin} PRIVATE cairn_plugin_common)
  target_compile_definitions(${plugin} PRIVATE CAIRN_VERSION="${PROJECT_VERSION}")
  add_dependencies(cairn_plugins ${plugin})
endforeach()
