#include "hf_export/layout.h"

#include <algorithm>
#include <utility>

#include "model_folder/whole_tensors.h"

namespace cairn::plugin::hf_export {

bool is_exported(const Tensor& tensor) { return is_weight_or_buffer(tensor) && !is_tied(tensor); }

bool is_weight_or_buffer(const Tensor& tensor) {
  return tensor.role == CAIRN_ROLE_WEIGHT || tensor.role == CAIRN_ROLE_BUFFER;
}

Folders folders_of(const Catalog& catalog) {
  Folders folders;
  for (uint64_t i = 0; i < catalog.size(); ++i) {
    if (is_exported(catalog[i])) folders.try_emplace(catalog[i].model);
  }
  if (folders.size() > 1) {
    for (auto& [model, folder] : folders) folder = model + "/";
  }
  return folders;
}

std::vector<ModelLayout> lay_out(const Catalog& catalog, const Casting& casting, uint64_t max_shard_size,
                                 const MetadataByModel& metadata) {
  const std::vector<Dtype> dtypes = casting.dtypes(catalog);
  std::map<std::string, std::vector<Item>> items;  // by model
  for (uint64_t i = 0; i < catalog.size(); ++i) {
    const Tensor& tensor = catalog[i];
    if (!is_exported(tensor)) continue;
    check_storable(tensor.key, tensor.dtype, tensor.dimensions);
    Item& item = items[tensor.model].emplace_back(Item::whole(catalog, i));
    item.dtype = dtypes[i];
  }

  const auto describe = [&](const Item& item) { return whole_tensor_entry(catalog, item); };
  std::vector<ModelLayout> layouts;
  for (const auto& [model, folder] : folders_of(catalog)) {
    const uint64_t taken =
        metadata.contains(model) ? std::min(max_size_of_metadata(metadata.at(model)), max_shard_size) : 0;
    std::vector<Shard> shards = cut_into_shards(std::move(items[model]), describe, max_shard_size - taken);
    if (shards.size() == 1) {
      shards.front().file = folder + kSingleFile;
    } else {
      number_shards(shards, folder + "model");
    }
    layouts.push_back({model, folder, std::move(shards)});
  }
  return layouts;
}

}  // namespace cairn::plugin::hf_export
