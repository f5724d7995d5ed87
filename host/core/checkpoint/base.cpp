#include "checkpoint/base.h"

#include <algorithm>
#include <set>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/text.h"
#include "checkpoint/named_weights.h"
#include "checkpoint/stored_items.h"
#include "repository/find_base.h"
#include "state/cast.h"

namespace cairn {
namespace {

/// Checked before it is opened, since opening a delta would go on to open its base.
Path full_folder(Store& store, const Path& folder) {
  if (is_checkpoint(store, folder) && read_summary(store, folder).base) {
    fail(Kind::usage, "{} is a delta, so it cannot be a base. Use what `cairn unpack` makes of it.", folder.string());
  }
  return folder;
}

uint64_t hash_items(Checkpoint& checkpoint, const std::vector<Item>& items) {
  StoredItems bytes(checkpoint, items);
  uint64_t hash = 0;
  for (size_t i = 0; i < items.size(); ++i) {
    const TensorInfo& info = checkpoint.catalog()[items[i].tensor];
    const std::string label = info.name + " " + std::string(dtype_name(info.dtype)) + format_shape(info.shape);
    hash = checksum(label.data(), label.size(), hash);
    bytes.for_each_block(i, [&](const std::byte* block, uint64_t count) { hash = checksum(block, count, hash); });
  }
  return hash;
}

/// A delta has the hash of what its release saw in the base. Each of these passes over files that some release did not
/// go by.
std::vector<IsKnown> views_of_older_releases(Store& store, const Path& folder) {
  // Until 1.5, a subfolder was a model only if its weights had transformers' plain names.
  std::set<std::string> other_parts;
  for (const std::string& name : store.list(folder)) {
    const auto has = [&](const char* file) { return exists(store, folder / name / file); };
    const auto files = {"model.safetensors", "model.safetensors.index.json", "model.safetensors.zst",
                        "model.safetensors.planes"};
    if (is_folder(store, folder / name) && std::ranges::none_of(files, has)) other_parts.insert(name);
  }
  std::vector<IsKnown> views;
  if (!other_parts.empty()) views.emplace_back([=](const std::string& name) { return other_parts.contains(name); });
  // 1.0 took the weights of the usual names, whatever the config said.
  if (may_name_weights({store, folder})) {
    views.emplace_back([=](const std::string& name) { return other_parts.contains(name) || is_config_file(name); });
  }
  return views;
}

}  // namespace

Base::Base(Store& store, PluginPath& plugins, const Path& folder, const Catalog& delta, const IsKnown& passed_over)
    : store_(store),
      checkpoint_(store, plugins, full_folder(store, folder), OutsideLinks::model_files, passed_over),
      lookup_(checkpoint_.catalog(), models_with_weights(delta)) {}

std::unique_ptr<Base> Base::at(Store& store, PluginPath& plugins, const Path& folder, const Catalog& delta,
                               const std::string& hash) {
  if (!find_source(store, folder)) fail(Kind::usage, "it is not there");
  bool has_other_weights = false;
  const auto open = [&](const IsKnown& passed_over) {
    auto base = std::make_unique<Base>(store, plugins, folder, delta, passed_over);
    if (base->has_hash(hash)) return base;
    has_other_weights = true;
    fail(Kind::usage, "it has other weights");
  };
  try {
    return open({});
  } catch (const Error& error) {
    if (error.kind() == Kind::io || is_checkpoint(store, folder) || !is_folder(store, folder)) throw;
    const bool has_opened = has_other_weights;
    for (const IsKnown& passed_over : views_of_older_releases(store, folder)) {
      try {
        return open(passed_over);
      } catch (const Error& again) {
        if (again.kind() == Kind::io) throw;
      }
    }
    if (has_opened || !has_other_weights) throw;
    fail(error.kind(), "{} (read as older releases did, it has other weights)", error.what());
  }
}

std::unique_ptr<Base> Base::of(Store& store, PluginPath& plugins, const Path& delta, const Manifest& manifest) {
  const BaseReference& need = manifest.base.value();
  std::set<Path> tried;
  std::string reasons;
  for (const Path& place : places_of_base(store, delta, need)) {
    if (!tried.insert(place).second) continue;
    try {
      return at(store, plugins, place, *manifest.catalog, need.hash);
    } catch (const Error& error) {
      if (error.kind() == Kind::io) throw;
      reasons += "\n  " + place.string() + ": " + error.what();
    }
  }
  fail(Kind::failed,
       "{} is a delta, and its base ({}) cannot be found:{}\nPut the base back, or name its folder in CAIRN_BASE_PATH.",
       delta.string(), need.hash, reasons);
}

bool Base::has_hash(const std::string& hash) {
  const std::optional<Manifest>& manifest = checkpoint_.manifest();
  if (!hash.starts_with(kWeightsHashPrefix)) return manifest && manifest->content == hash;
  if (weights_hash() == hash) return true;
  // 1.0 did not see the tensors that a model's index omits, which now count as its buffers.
  const bool has_recorded_catalog = manifest && manifest->catalog.get() == &checkpoint_.catalog();
  return !has_recorded_catalog &&
         std::ranges::count(checkpoint_.catalog().entries(), Role::buffer, &TensorInfo::role) > 0 &&
         hash_of(false) == hash;
}

std::string Base::hash_of(bool with_buffers) {
  const Catalog& catalog = checkpoint_.catalog();
  std::vector<Item> items;
  for (size_t tensor = 0; tensor < catalog.size(); ++tensor) {
    const TensorInfo& info = catalog[tensor];
    const bool counts = with_buffers ? is_model_state(info.role) : info.role == Role::weight;
    if (counts && !info.tied()) items.push_back({tensor, Slice::whole(info.shape), info.dtype});
  }
  const std::scoped_lock lock(mutex_);
  uint64_t hash = 0;
  checkpoint_.reader().with_deferred_checks([&] { hash = hash_items(checkpoint_, items); });
  return std::string(kWeightsHashPrefix) + to_hex(hash);
}

BaseReference Base::reference_from(const Path& draft, std::string hash) const {
  return refer_to_base(store_, checkpoint_.path(), std::move(hash), draft);
}

std::optional<size_t> Base::find(const Range& tensor) const {
  const auto found = lookup_.find(tensor.model, tensor.name);
  if (!found) return std::nullopt;
  const TensorInfo& stored = checkpoint_.catalog()[*found];
  const bool castable = can_cast(stored.dtype, tensor.dtype);
  return is_model_state(stored.role) && castable && stored.shape == tensor.shape ? found : std::nullopt;
}

void Base::read(const std::vector<Range>& ranges) {
  std::vector<Request> requests;
  std::vector<std::vector<std::byte>> uncast(ranges.size());
  for (size_t i = 0; i < ranges.size(); ++i) {
    const Range& range = ranges[i];
    const auto tensor = find(range);
    const Slice slice{Shape(range.shape.size()), range.shape, range.begin, range.end};
    if (!tensor || !slice.fits(range.shape)) {
      fail(Kind::damaged, "the delta needs a part of '{}' that its base {} does not have", range.name,
           checkpoint_.path().string());
    }
    const Dtype stored = checkpoint_.catalog()[*tensor].dtype;
    if (stored != range.dtype) uncast[i].resize(slice.count() * element_size(stored));
    requests.push_back({*tensor, slice, uncast[i].empty() ? range.destination : uncast[i].data()});
  }
  {
    const std::scoped_lock lock(mutex_);
    checkpoint_.reader().read(requests);
  }
  for (size_t i = 0; i < ranges.size(); ++i) {
    if (uncast[i].empty()) continue;
    cast(uncast[i].data(), checkpoint_.catalog()[requests[i].tensor].dtype, ranges[i].destination, ranges[i].dtype,
         requests[i].slice.count());
  }
}

}  // namespace cairn
