set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/${CAIRN_PLUGIN_SUBDIR}")

# cairn_add_plugin_library(FOLDER SOURCE...) builds the static library cairn_FOLDER, for plugins to link.
function(cairn_add_plugin_library folder)
  list(TRANSFORM ARGN PREPEND "${folder}/" OUTPUT_VARIABLE sources)
  add_library(cairn_${folder} STATIC ${sources})
  target_include_directories(cairn_${folder} PUBLIC .)
  target_link_libraries(cairn_${folder} PUBLIC cairn::plugin_api)
  set_target_properties(cairn_${folder} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# ---- Libraries. Each uses only those above it. ----------------------------------------------------

# The interfaces that write and read a file's bytes, compressed or not.
cairn_add_plugin_library(encoding encoding.cpp frames.cpp kept_ends.cpp)

# Reads and writes the JSON of headers and indexes.
cairn_add_plugin_library(json json.cpp)
target_link_libraries(cairn_json PRIVATE nlohmann_json::nlohmann_json)

# The header of one safetensors file.
cairn_add_plugin_library(safetensors read.cpp write.cpp)
target_link_libraries(cairn_safetensors PUBLIC cairn_encoding PRIVATE cairn_json)

# Divides tensors among files and ranks, and reads slices of them back.
cairn_add_plugin_library(shards balance.cpp read_batch.cpp shards.cpp)
target_link_libraries(cairn_shards PUBLIC cairn_safetensors)

# A folder of safetensors files with an index, as Hugging Face lays it out.
cairn_add_plugin_library(model_folder folder_contents.cpp weight_map.cpp whole_tensors.cpp)
target_link_libraries(cairn_model_folder PUBLIC cairn_shards PRIVATE cairn_json)

# Compression in zstd's seekable format.
cairn_add_plugin_library(zstd decoder.cpp encoder.cpp seek_table.cpp)
target_link_libraries(cairn_zstd PUBLIC cairn_encoding PRIVATE cairn_external::zstd)

# Cairn's own compression for weights, and for their differences from a base model.
cairn_add_plugin_library(planes
  chunk.cpp codes.cpp decoder.cpp elements.cpp encoder.cpp grouping.cpp plane.cpp strand.cpp table.cpp)
# Highway includes each of these in itself, once for each instruction set.
set_source_files_properties(planes/codes.cpp planes/elements.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(cairn_planes
  PUBLIC cairn_encoding
  PRIVATE cairn_xxh3 cairn_zstd cairn_external::zstd hwy::hwy)

# Creates and opens tensor files in whichever of those forms they have.
cairn_add_plugin_library(compression compression.cpp)
target_link_libraries(cairn_compression PUBLIC cairn_shards PRIVATE cairn_planes cairn_zstd)

# The options and file names of the formats that a run can resume from.
cairn_add_plugin_library(resumable frozen.cpp training_state.cpp)
target_link_libraries(cairn_resumable PUBLIC cairn_compression)

# ---- Plugins. Each folder has a plugin.cpp, and none uses another. --------------------------------

cairn_add_plugin(ddp_full
  ddp_full/plugin.cpp)
target_link_libraries(cairn_ddp_full PRIVATE cairn_model_folder cairn_resumable)

cairn_add_plugin(zero_sharded
  zero_sharded/layout.cpp
  zero_sharded/plugin.cpp
  zero_sharded/reader.cpp)
target_link_libraries(cairn_zero_sharded PRIVATE cairn_json cairn_resumable)

cairn_add_plugin(hf_export
  hf_export/casting.cpp
  hf_export/config_json.cpp
  hf_export/find_weights.cpp
  hf_export/header_metadata.cpp
  hf_export/layout.cpp
  hf_export/model_traits.cpp
  hf_export/plugin.cpp
  hf_export/reader.cpp
  hf_export/side_files.cpp
  hf_export/unpack.cpp
  hf_export/weights_name.cpp)
target_link_libraries(cairn_hf_export PRIVATE cairn_compression cairn_json cairn_model_folder)

# All but its entry is a library, which the fuzzers link too.
add_library(cairn_torch_reader STATIC
  torch_files/bin_folders.cpp
  torch_files/checked_reads.cpp
  torch_files/contents.cpp
  torch_files/dcp.cpp
  torch_files/modules.cpp
  torch_files/pickle.cpp
  torch_files/python_types.cpp
  torch_files/reader.cpp
  torch_files/roles.cpp
  torch_files/saved.cpp
  torch_files/saved_file.cpp
  torch_files/strided_copy.cpp
  torch_files/tensor_reads.cpp
  torch_files/torch_types.cpp
  torch_files/value.cpp
  torch_files/weights.cpp
  torch_files/zip_archive.cpp)
target_link_libraries(cairn_torch_reader
  PUBLIC cairn_model_folder
  PRIVATE Boost::headers cairn_json cairn_external::deflate cairn_external::zip)
set_target_properties(cairn_torch_reader PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
cairn_add_plugin(torch_files
  torch_files/plugin.cpp)
target_link_libraries(cairn_torch_files PRIVATE cairn_torch_reader)

set(plugins cairn_ddp_full cairn_zero_sharded cairn_hf_export cairn_torch_files)

if(TARGET AWS::aws-c-s3)
  cairn_add_storage(s3
    s3/client.cpp
    s3/credentials.cpp
    s3/exchange.cpp
    s3/objects.cpp
    s3/plugin.cpp
    s3/read_buffers.cpp
    s3/reply.cpp
    s3/retries.cpp
    s3/runtime.cpp
    s3/settings.cpp
    s3/upload.cpp
    s3/xml.cpp)
  target_include_directories(cairn_s3 PRIVATE .)
  target_link_libraries(cairn_s3 PRIVATE AWS::aws-c-s3 Boost::headers)
  list(APPEND plugins cairn_s3)
endif()

add_custom_target(cairn_plugins)
foreach(plugin IN LISTS plugins)
  target_compile_definitions(${plugin} PRIVATE CAIRN_VERSION="${PROJECT_VERSION}")
  add_dependencies(cairn_plugins ${plugin})
endforeach()
