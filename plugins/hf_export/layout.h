// Which tensors an export has, and in which folders and files. It does not depend on the ranks.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "hf_export/casting.h"
#include "model_folder/folder_contents.h"
#include "shards/shards.h"

namespace cairn::plugin::hf_export {

inline constexpr const char* kSingleFile = "model.safetensors";
inline constexpr const char* kIndexFile = "model.safetensors.index.json";
inline constexpr const char* kConfigFile = "config.json";

bool is_weight_or_buffer(const Tensor& tensor);
/// Whether an export stores its data.
bool is_exported(const Tensor& tensor);

/// The folders of the models that have anything to export.
Folders folders_of(const Catalog& catalog);

struct ModelLayout {
  std::string model;
  std::string folder;
  std::vector<Shard> shards;
};

/// Divides each model's tensors among files, and leaves room in each file for its model's `metadata`.
std::vector<ModelLayout> lay_out(const Catalog& catalog, const Casting& casting, uint64_t max_shard_size,
                                 const MetadataByModel& metadata);

}  // namespace cairn::plugin::hf_export
