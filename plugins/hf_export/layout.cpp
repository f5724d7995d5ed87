#include "hf_export/layout.h"

#include <algorithm>
#include <utility>

#include "model_folder/whole_tensors.h"

namespace cairn::plugin::hf_export {

bool is_exported(const Tensor& tensor) { return is_weight_or_buffer(tensor) && !is_tied(tensor); }

bool is_weight_or_buffer(const Tensor& tensor) {
  return tensor.role == CAIRN_ROLE_WEIGHT || tensor.role == CAIRN_ROLE_BUFFER;
}

Folders folders_of(const Catalog& catalog, bool is_pipeline) {
  Folders folders;
  for (uint64_t i = 0; i < catalog.size(); ++i) {
    if (is_exported(catalog[i])) folders.try_emplace(catalog[i].model);
  }
  if (folders.size() > 1 || is_pipeline) {
    for (auto& [model, folder] : folders) folder = model + "/";
  }
  return folders;
}

std::vector<ModelLayout> lay_out(const Catalog& catalog, const Casting& casting, uint64_t max_shard_size,
                                 const MetadataByModel& metadata, const ExportTraits& traits) {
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
  for (const auto& [model, folder] : folders_of(catalog, traits.is_pipeline)) {
    const ModelTraits own = traits.of(model);
    WeightsName name = own.stated_name ? *own.stated_name : own.implied_name(catalog, model);
    if (const std::optional<Dtype> target = casting.target()) name = name.after_cast_to(*target);
    const uint64_t limit = own.may_shard(name) ? max_shard_size : UINT64_MAX;
    const uint64_t taken = metadata.contains(model) ? std::min(max_size_of_metadata(metadata.at(model)), limit) : 0;
    std::vector<Shard> shards = cut_into_shards(std::move(items[model]), describe, limit - taken);
    if (shards.size() == 1) {
      shards.front().file = folder + name.single_file();
    } else {
      number_shards(shards, folder + name.shard_stem());
    }
    layouts.push_back({model, folder, std::move(name), std::move(shards)});
  }
  return layouts;
}

void warn_of_surprises(const Catalog& catalog, const std::vector<ModelLayout>& layouts, uint64_t max_shard_size,
                       const ExportTraits& traits, Warnings& warnings) {
  std::vector<std::string> untyped;
  for (const ModelLayout& layout : layouts) {
    uint64_t bytes = 0;
    for (const Shard& shard : layout.shards) {
      for (const Item& item : shard.items) {
        bytes += item.byte_count();
        if (!has_whole_values(item.dtype, item.slice.extent)) untyped.push_back(describe(catalog[item.tensor]));
      }
    }
    const std::string file = layout.folder + layout.name.single_file();
    if (!traits.of(layout.model).may_shard(layout.name) && bytes > max_shard_size) {
      warnings.warn(file + " is larger than max_shard_size, but is kept whole, since what loads it knows no shards");
    }
    if (const auto stated = traits.of(layout.model).stated_name; stated && *stated != layout.name) {
      warnings.warn("after the cast, " + layout.folder + stated->single_file() + " is called " + file);
    }
  }
  if (untyped.empty()) return;
  warnings.warn("safetensors cannot describe packed tensors whose rows are no whole number of values, so other tools " +
                std::string("will see these as uint8: ") + list_names(untyped));
}

}  // namespace cairn::plugin::hf_export
