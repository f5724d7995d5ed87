#include "hf_export/layout.h"

#include <utility>

#include "common/whole_tensors.h"

namespace cairn::plugin::hf_export {
namespace {

bool is_exported(const Tensor& tensor) { return is_weight_or_buffer(tensor) && !is_tied(tensor); }

}  // namespace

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

std::vector<ModelLayout> lay_out(const Catalog& catalog, std::optional<Dtype> cast, uint64_t max_shard_size) {
  std::map<std::string, std::vector<Item>> items;  // by model
  for (uint64_t i = 0; i < catalog.size(); ++i) {
    const Tensor& tensor = catalog[i];
    if (!is_exported(tensor)) continue;
    check_storable(tensor.key, tensor.dtype, tensor.dimensions);
    Item& item = items[tensor.model].emplace_back(Item::whole(catalog, i));
    if (cast && is_castable(item.dtype)) item.dtype = *cast;
  }

  const auto describe = [&](const Item& item) { return whole_entry(catalog, item); };
  std::vector<ModelLayout> layouts;
  for (const auto& [model, folder] : folders_of(catalog)) {
    std::vector<Shard> shards = cut_into_shards(std::move(items[model]), describe, max_shard_size);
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
