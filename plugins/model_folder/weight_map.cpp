#include "model_folder/weight_map.h"

#include <string_view>

#include "cairn/inner_path.hpp"
#include "json/json.h"

namespace cairn::plugin {
namespace {

/// Where a name's last component starts.
size_t after_folder(std::string_view name) { return name.rfind('/') + 1; }

}  // namespace

std::string encode_weight_map(const Catalog& catalog, std::span<const Shard> shards) {
  JsonMembers files;
  uint64_t total_size = 0;
  for (const Shard& shard : shards) {
    for (const Item& item : shard.items) {
      files[catalog[item.tensor].key] = json_string(std::string_view(shard.file).substr(after_folder(shard.file)));
      total_size += item.byte_count();
    }
  }
  return json_file(
      {{"metadata", json_object({{"total_size", std::to_string(total_size)}})}, {"weight_map", json_object(files)}});
}

WeightMap read_weight_map(const Source& source, const std::string& index) {
  const std::string path = source.path(index);
  const std::string folder = index.substr(0, after_folder(index));
  const auto malformed = [&] {
    return Error(CAIRN_DAMAGED, path + " has no 'weight_map' from tensors to files; replace it with a good copy");
  };

  WeightMap files;
  walk_json(source.contents(index, kMaxJsonSize), path, [&](const JsonPath& at, const JsonValue& value) {
    if (at[0] != "weight_map") return;
    if (value.kind != (at.size() == 1 ? JsonValue::kObject : JsonValue::kText)) throw malformed();
    if (at.size() == 1) return;
    if (value.text.size() > kMaxNameSize) throw malformed();
    if (!stays_inside(value.text)) {
      throw Error(CAIRN_INVALID, path + " names the file " + json_string(value.text) +
                                     ", which is not a plain path inside its folder; do not trust this index");
    }
    files.emplace(at[1], std::string(folder).append(value.text));
  });
  if (files.empty()) throw malformed();
  return files;
}

}  // namespace cairn::plugin
