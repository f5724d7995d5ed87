#include "model_folder/weight_map.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "cairn/expected_json.hpp"
#include "cairn/inner_path.hpp"
#include "json/json.h"

namespace cairn::plugin {
namespace {

/// Where a name's last component starts.
size_t after_folder(std::string_view name) { return name.rfind('/') + 1; }

/// Nothing unless the text is spelled as encode_weight_map spells it, and is sound.
std::optional<WeightMap> read_as_written(std::string_view text, const std::string& folder) {
  ExpectedJson json(text);
  json.expect("{\n  \"metadata\": {\n    \"total_size\": ");
  json.count();
  json.expect("\n  },\n  \"weight_map\": {");
  WeightMap files;
  std::string name;
  std::string file;
  while (json.take(files.empty() ? "\n    " : ",\n    ")) {
    std::string key = json.text();
    json.expect(": ");
    if (std::string next = json.text(); files.empty() || next != name) {
      name = std::move(next);
      file = folder + name;
      json.require(name.size() <= kMaxNameSize && stays_inside(name));
    }
    json.require(files.empty() || (files.rbegin()->first < key && files.size() < kMaxEntries));
    files.emplace_hint(files.end(), std::move(key), file);
  }
  json.require(!files.empty() && json.rest() == "\n  }\n}\n");
  return json.is_as_expected() ? std::optional(std::move(files)) : std::nullopt;
}

}  // namespace

std::string encode_weight_map(const Catalog& catalog, std::span<const Shard> shards) {
  std::vector<std::string> names;
  std::vector<std::pair<uint64_t, size_t>> places;  // each tensor and its shard
  uint64_t total_size = 0;
  for (const Shard& shard : shards) {
    for (const Item& item : shard.items) {
      places.emplace_back(item.tensor, names.size());
      total_size += item.byte_count();
    }
    names.push_back(json_string(std::string_view(shard.file).substr(after_folder(shard.file))));
  }
  // The catalog is sorted by key, and a map is much faster to fill in order.
  std::ranges::sort(places);
  JsonMembers files;
  for (const auto& [tensor, shard] : places) files.insert_or_assign(files.end(), catalog[tensor].key, names[shard]);
  return json_file(
      {{"metadata", json_object({{"total_size", std::to_string(total_size)}})}, {"weight_map", json_object(files)}});
}

WeightMap read_weight_map(const Source& source, const std::string& index) {
  const std::string path = source.path(index);
  const std::string folder = index.substr(0, after_folder(index));
  const auto malformed = [&] {
    return Error(CAIRN_DAMAGED, path + " has no 'weight_map' from tensors to files; replace it with a good copy");
  };

  const std::string text = source.contents(index, kMaxJsonSize);
  if (std::optional<WeightMap> files = read_as_written(text, folder)) return std::move(*files);
  WeightMap files;
  walk_json(text, path, [&](const JsonPath& at, const JsonValue& value) {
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
