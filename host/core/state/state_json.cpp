#include "state/state_json.h"

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/text.h"
#include "cairn/expected_json.hpp"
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

/// A manifest has these same fields, but append_tensor and WrittenTensors spell them out for speed.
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

Role role_named(std::string_view name) {
  const auto* const role = std::ranges::find(kRoleNames, name);
  return role == kRoleNames.end() ? Role::other : static_cast<Role>(role - kRoleNames.begin());
}

TensorInfo info_from_json(const Json& json) {
  return {.model = json.at("model"),
          .name = json.at("name"),
          .slot = json.value("slot", ""),
          .role = role_named(json.at("role").get<std::string>()),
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

using Holdings = std::vector<Catalog::Holding>;

bool are_alike(const Holdings& first, const Holdings& second) {
  return std::ranges::equal(first, second, [](const Catalog::Holding& a, const Catalog::Holding& b) {
    return a.ranks == b.ranks && a.rule == b.rule;
  });
}

std::string encode_layout(const Holdings& holdings) {
  Json layout = Json::array();
  for (const Catalog::Holding& holding : holdings)
    layout.emplace_back(rule_to_json(holding.rule))["ranks"] = holding.ranks;
  return layout.dump();
}

Holdings layout_from_json(const Json& json) {
  Holdings holdings;
  for (const Json& rule : json) holdings.push_back({rule_from_json(rule), set_from_json(rule.at("ranks"))});
  return holdings;
}

/// Appends `before` as it is, and then `text` in quotes.
void append_quoted(std::string& json, std::string_view before, std::string_view text) {
  json += before;
  if (std::ranges::all_of(text, [](char c) { return is_plain_in_json(c); })) {
    json.append(1, '"').append(text).append(1, '"');
  } else {
    json += Json(text).dump();
  }
}

/// The members are in the order of their names, as in all other objects of a manifest.
void append_tensor(std::string& json, const Catalog::Entry& entry, std::string_view layout) {
  append_quoted(json, R"({"dtype":)", dtype_name(entry.dtype));
  if (!entry.export_name.empty()) append_quoted(json, R"(,"export_name":)", entry.export_name);
  if (entry.frozen) json += R"(,"frozen":true)";
  json.append(R"(,"layout":)").append(layout);
  append_quoted(json, R"(,"model":)", entry.model);
  append_quoted(json, R"(,"name":)", entry.name);
  append_quoted(json, R"(,"role":)", role_name(entry.role));
  if (entry.rows) json.append(R"(,"rows":)").append(std::to_string(*entry.rows));
  json += R"(,"shape":[)";
  for (size_t i = 0; i < entry.shape.size(); ++i) json.append(i > 0 ? "," : "").append(std::to_string(entry.shape[i]));
  json += ']';
  if (!entry.slot.empty()) append_quoted(json, R"(,"slot":)", entry.slot);
  if (entry.tied()) append_quoted(json, R"(,"tied_to":)", entry.tied_to);
  json += '}';
}

/// Reads what append_tensor writes.
class WrittenTensors {
 public:
  explicit WrittenTensors(ExpectedJson& json) : json_(json) {}

  Catalog::Entry next() {
    Catalog::Entry entry;
    json_.expect(R"({"dtype":)");
    entry.dtype = dtype_named(json_.text()).value_or(Dtype{});
    if (json_.take(R"(,"export_name":)")) entry.export_name = json_.text();
    entry.frozen = json_.take(R"(,"frozen":true)");
    json_.expect(R"(,"layout":)");
    if (layout_text_.empty() || !json_.take(layout_text_)) read_layout();
    entry.holdings = layout_;
    json_.expect(R"(,"model":)");
    entry.model = json_.text();
    json_.expect(R"(,"name":)");
    entry.name = json_.text();
    json_.expect(R"(,"role":)");
    entry.role = role_named(json_.text());
    if (json_.take(R"(,"rows":)")) {
      const int64_t rows = json_.count();
      json_.require(rows <= UINT32_MAX);
      entry.rows = static_cast<Catalog::RankSet>(rows);
    }
    json_.expect(R"(,"shape":)");
    entry.shape = json_.counts();
    if (json_.take(R"(,"slot":)")) entry.slot = json_.text();
    if (json_.take(R"(,"tied_to":)")) entry.tied_to = json_.text();
    json_.expect("}");
    return entry;
  }

 private:
  void read_layout() {
    layout_text_ = json_.up_to(R"(,"model":)");
    // Parsed alone, a layout would be allowed to nest more deeply than within the manifest.
    const auto opens = [](char c) { return c == '[' || c == '{'; };
    json_.require(std::cmp_less(std::ranges::count_if(layout_text_, opens), kMaxJsonDepth / 2));
    if (!json_.is_as_expected()) return;
    try {
      layout_ = layout_from_json(parse_json(layout_text_));
    } catch (const std::exception&) {
      json_.require(false);
    }
  }

  ExpectedJson& json_;
  // The last tensor's, which the next one often shares.
  std::string_view layout_text_;
  Holdings layout_;
};

Catalog catalog_of(const Json& json, const std::function<std::vector<Catalog::Entry>()>& read_entries) {
  const auto axis = [&](const char* name) { return small_from_json(json.at("mesh").at(name)); };
  const Mesh mesh{axis("data"), axis("tensor"), axis("pipeline"), axis("sharding")};
  check_mesh(mesh, small_from_json(json.at("world_size")));
  std::vector<RankList> rank_sets;
  // After a conversion, `rows` still names the ranks of the run that saved them, which may have had more.
  for (const Json& ranks : json.at("rank_sets")) rank_sets.push_back(list_from_json<uint32_t>(ranks, kMaxEntries - 1));
  return {mesh, rank_sets, read_entries()};
}

}  // namespace

std::string encode_catalog(const Catalog& catalog) {
  // The catalog's other sets derive from those that its entries name, and come after them.
  size_t sets_in_use = 0;
  for (const Catalog::Entry& entry : catalog.entries()) {
    for (const Catalog::Holding& holding : entry.holdings)
      sets_in_use = std::max<size_t>(sets_in_use, holding.ranks + 1);
    if (entry.rows) sets_in_use = std::max<size_t>(sets_in_use, *entry.rows + 1);
  }
  std::vector<RankList> rank_sets = catalog.rank_sets();
  rank_sets.resize(sets_in_use);
  const Mesh& mesh = catalog.mesh();
  const Json axes{
      {"data", mesh.data}, {"tensor", mesh.tensor}, {"pipeline", mesh.pipeline}, {"sharding", mesh.sharding}};

  // The tensors are written as text, since a tree of them would take most of the time of a save of small ones.
  std::string json = fmt::format(R"({{"mesh":{},"rank_sets":{},"tensors":[)", axes.dump(), Json(rank_sets).dump());
  std::string layout;
  for (size_t i = 0; i < catalog.size(); ++i) {
    if (i == 0 || !are_alike(catalog[i].holdings, catalog[i - 1].holdings)) layout = encode_layout(catalog[i].holdings);
    if (i > 0) json += ',';
    append_tensor(json, catalog[i], layout);
  }
  json += fmt::format(R"(],"world_size":{}}})", mesh.size());
  return json;
}

Json catalog_to_json(const Catalog& catalog) { return Json::parse(encode_catalog(catalog)); }

Catalog catalog_from_json(const Json& json) {
  return catalog_of(json, [&] {
    std::vector<Catalog::Entry> entries;
    for (const Json& tensor : json.at("tensors")) {
      Catalog::Entry& entry = entries.emplace_back(Catalog::Entry{info_from_json(tensor)});
      entry.holdings = layout_from_json(tensor.at("layout"));
      if (tensor.contains("rows")) entry.rows = set_from_json(tensor["rows"]);
    }
    return entries;
  });
}

std::optional<Catalog> decode_catalog_as_written(std::string_view text) {
  constexpr std::string_view kTensors = R"(,"tensors":[)";
  ExpectedJson json(text);
  const std::string_view start = json.up_to(kTensors);
  json.expect(kTensors);
  WrittenTensors tensors(json);
  std::vector<Catalog::Entry> entries{tensors.next()};
  while (json.take(",")) entries.push_back(tensors.next());
  json.expect("]");
  const std::string_view end = json.rest();
  json.expect(R"(,"world_size":)");
  json.count();
  json.require(json.rest() == "}");
  if (!json.is_as_expected()) return std::nullopt;
  // The brackets stand for the manifest around the catalog, which counts towards the limit on nesting.
  const Json others = parse_json(fmt::format("[{}{}]", start, end));
  if (others.size() != 1) return std::nullopt;
  return catalog_of(others[0], [&] { return std::move(entries); });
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
