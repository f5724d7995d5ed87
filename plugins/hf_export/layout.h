// Which tensors an export has, and in which folders and files. It does not depend on the ranks.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "hf_export/casting.h"
#include "hf_export/model_traits.h"
#include "hf_export/warnings.h"
#include "model_folder/folder_contents.h"
#include "shards/shards.h"

namespace cairn::plugin::hf_export {

inline constexpr const char* kSingleFile = "model.safetensors";
inline constexpr const char* kIndexFile = "model.safetensors.index.json";
inline constexpr const char* kConfigFile = "config.json";
inline constexpr const char* kAdapterConfigFile = "adapter_config.json";

bool is_weight_or_buffer(const Tensor& tensor);
/// Whether an export stores its data.
bool is_exported(const Tensor& tensor);

/// The folders of the models that have anything to export. Each has its own if there are several, or in a pipeline.
Folders folders_of(const Catalog& catalog, bool is_pipeline);

struct ModelLayout {
  std::string model;
  std::string folder;
  WeightsName name;
  std::vector<Shard> shards;

  /// The tensor file or index that a loader starts from, without the folder.
  std::string weights_file() const { return shards.size() > 1 ? name.index_file() : name.single_file(); }
};

/// Divides each model's tensors among files, and leaves room in each file for its model's `metadata`.
std::vector<ModelLayout> lay_out(const Catalog& catalog, const Casting& casting, uint64_t max_shard_size,
                                 const MetadataByModel& metadata, const ExportTraits& traits);

/// Tells of whatever in these layouts the user would not expect.
void warn_of_surprises(const Catalog& catalog, const std::vector<ModelLayout>& layouts, uint64_t max_shard_size,
                       const ExportTraits& traits, Warnings& warnings);

}  // namespace cairn::plugin::hf_export
