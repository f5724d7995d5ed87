#include "state/state_json.h"

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/text.h"
#include "cairn/limits.hpp"

namespace cairn {
namespace {

int small_from_json(const Json& json) { return static_cast<int>(integer_from_json(json, 0, kMaxEntries)); }

Catalog::RankSet set_from_json(const Json& json) { return integer_from_json(json, 0, UINT32_MAX); }

template <typename Integer>
std::vector<Integer> list_from_json(const Json& json, int64_t most) {
  std::vector<Integer> list;
  for (const Json& element : json.get_ref<const Json::array_t&>()) {
    list.push_back(static_cast<Integer>(integer_from_json(element, 0, most)));
  }
  return list;
}

Shape shape_from_json(const Json& json) { return list_from_json<int64_t>(json, INT64_MAX); }

Json info_to_json(const TensorInfo& info) {
  Json json{{"model", info.model},
            {"name", info.name},
            {"role", role_name(info.role)},
            {"dtype", dtype_name(info.dtype)},
            {"shape", info.shape}};
  if (!info.slot.empty()) json["slot"] = info.slot;
  if (info.tied()) json["tied_to"] = info.tied_to;
  if (info.frozen) json["frozen"] = true;
  if (!info.export_name.empty()) json["export_name"] = info.export_name;
  return json;
}

TensorInfo info_from_json(const Json& json) {
  const auto* const role = std::ranges::find(kRoleNames, json.at("role").get<std::string>());
  return {.model = json.at("model"),
          .name = json.at("name"),
          .slot = json.value("slot", ""),
          .role = role == kRoleNames.end() ? Role::other : static_cast<Role>(role - kRoleNames.begin()),
          .dtype = dtype_named(json.at("dtype").get<std::string>()).value_or(Dtype{}),
          .shape = shape_from_json(json.at("shape")),
          .tied_to = json.value("tied_to", ""),
          .frozen = json.value("frozen", false),
          .export_name = json.value("export_name", "")};
}

Json rule_to_json(const Rule& rule) {
  Json json = Json::object();
  if (rule.split) json["split"] = *rule.split;
  if (rule.flat) json["flat"] = {{"offset", rule.flat->offset}, {"shard_size", rule.flat->shard_size}};
  if (const auto& slice = rule.slice) {
    json["slice"] = {
        {"offset", slice->offset}, {"extent", slice->extent}, {"begin", slice->begin}, {"end", slice->end}};
  }
  for (const auto& [dimension, parts, stride] : rule.chunks)
    json["chunks"].push_back({{"dimension", dimension}, {"parts", parts}, {"stride", stride}});
  if (rule.per_rank) json["per_rank"] = true;
  if (rule.stacked) json["stacked"] = true;
  if (rule.own_shape) json["own_shape"] = true;
  return json;
}

Rule rule_from_json(const Json& json) {
  Rule rule{.per_rank = json.value("per_rank", false), .stacked = json.value("stacked", false)};
  rule.own_shape = json.value("own_shape", false);
  if (json.contains("split")) rule.split = small_from_json(json["split"]);
  if (const auto flat = json.find("flat"); flat != json.end()) {
    rule.flat = Placement::Flat{integer_from_json(flat->at("offset")), integer_from_json(flat->at("shard_size"))};
  }
  if (const auto slice = json.find("slice"); slice != json.end()) {
    rule.slice = Slice{shape_from_json(slice->at("offset")), shape_from_json(slice->at("extent")),
                       integer_from_json(slice->at("begin")), integer_from_json(slice->at("end"))};
  }
  if (const auto chunks = json.find("chunks"); chunks != json.end()) {
    for (const Json& cut : chunks->get_ref<const Json::array_t&>()) {
      rule.chunks.push_back(
          {small_from_json(cut.at("dimension")), small_from_json(cut.at("parts")), small_from_json(cut.at("stride"))});
    }
  }
  return rule;
}

}  // namespace

Json catalog_to_json(const Catalog& catalog) {
  // The catalog's other sets derive from those that its entries name, and come after them.
  size_t sets_in_use = 0;
  const auto use = [&](Catalog::RankSet set) {
    sets_in_use = std::max<size_t>(sets_in_use, set + 1);
    return set;
  };
  Json tensors = Json::array();
  for (const Catalog::Entry& entry : catalog.entries()) {
    Json tensor = info_to_json(entry);
    for (const Catalog::Holding& holding : entry.holdings) {
      Json layout = rule_to_json(holding.rule);
      layout["ranks"] = use(holding.ranks);
      tensor["layout"].push_back(std::move(layout));
    }
    if (entry.rows) tensor["rows"] = use(*entry.rows);
    tensors.push_back(std::move(tensor));
  }
  std::vector<RankList> rank_sets = catalog.rank_sets();
  rank_sets.resize(sets_in_use);
  const Mesh& mesh = catalog.mesh();
  return {{"mesh",
           {{"data", mesh.data}, {"tensor", mesh.tensor}, {"pipeline", mesh.pipeline}, {"sharding", mesh.sharding}}},
          {"world_size", mesh.size()},
          {"rank_sets", rank_sets},
          {"tensors", std::move(tensors)}};
}

Catalog catalog_from_json(const Json& json) {
  const auto axis = [&](const char* name) { return small_from_json(json.at("mesh").at(name)); };
  const Mesh mesh{axis("data"), axis("tensor"), axis("pipeline"), axis("sharding")};
  check_mesh(mesh, small_from_json(json.at("world_size")));
  std::vector<RankList> rank_sets;
  // After a conversion, `rows` still names the ranks of the run that saved them, which may have had more.
  for (const Json& ranks : json.at("rank_sets")) rank_sets.push_back(list_from_json<uint32_t>(ranks, kMaxEntries - 1));
  std::vector<Catalog::Entry> entries;
  for (const Json& tensor : json.at("tensors")) {
    Catalog::Entry& entry = entries.emplace_back(Catalog::Entry{info_from_json(tensor)});
    for (const Json& layout : tensor.at("layout"))
      entry.holdings.push_back({rule_from_json(layout), set_from_json(layout.at("ranks"))});
    if (tensor.contains("rows")) entry.rows = set_from_json(tensor["rows"]);
  }
  return {mesh, rank_sets, std::move(entries)};
}

Json value_to_json(const Value& value) {
  // JSON has neither NaN and infinity nor arbitrary bytes.
  if (const auto* number = std::get_if<double>(&value); number != nullptr && !std::isfinite(*number)) {
    const char* const infinity = *number > 0 ? "inf" : "-inf";
    return {{"float", std::isnan(*number) ? "nan" : infinity}};
  }
  if (const auto* text = std::get_if<std::string>(&value); text != nullptr && !is_utf8(*text)) {
    return {{"hex", boost::algorithm::hex_lower(*text)}};
  }
  return std::visit([](const auto& plain) { return Json(plain); }, value);
}

Value value_from_json(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return integer_from_json(json, INT64_MIN, INT64_MAX);
  if (json.is_number()) return json.get<double>();
  if (json.is_string()) return json.get<std::string>();
  if (json.contains("hex")) return boost::algorithm::unhex(json["hex"].get<std::string>());
  const std::string word = json.is_object() ? json.value("float", "") : "";
  if (word == "nan") return std::nan("");
  if (word == "inf" || word == "-inf") return word == "inf" ? HUGE_VAL : -HUGE_VAL;
  fail(Kind::damaged, "it has {} where a value belongs", json.dump());
}

std::string bytes_from_json(const Json& json) {
  Value value = value_from_json(json);
  if (auto* bytes = std::get_if<std::string>(&value)) return std::move(*bytes);
  fail(Kind::damaged, "it has {} where text belongs", json.dump());
}

Json values_to_json(const Values& values) {
  Json json = Json::object();
  for (const auto& [name, value] : values) {
    if (!is_utf8(name)) fail(Kind::usage, "the value or metric '{}' needs a name that is UTF-8 text", name);
    json[name] = value_to_json(value);
  }
  return json;
}

Values values_from_json(const Json& json) {
  Values values;
  for (const auto& [name, value] : json.items()) values[name] = value_from_json(value);
  return values;
}

std::string encode_values(const Values& values) { return values_to_json(values).dump(); }

Values decode_values(std::string_view text) { return values_from_json(parse_json(text)); }

std::string encode_declarations(const std::vector<Declaration>& declarations) {
  Json json = Json::array();
  for (const auto& [info, rule] : declarations) json.push_back({info_to_json(info), rule_to_json(rule)});
  const std::vector<uint8_t> bytes = Json::to_cbor(json);
  return {bytes.begin(), bytes.end()};
}

std::vector<Declaration> decode_declarations(std::string_view text) {
  std::vector<Declaration> declarations;
  for (const Json& pair : Json::from_cbor(text))
    declarations.push_back({info_from_json(pair[0]), rule_from_json(pair[1])});
  return declarations;
}

}  // namespace cairn
