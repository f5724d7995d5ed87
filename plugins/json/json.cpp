#include "json/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "cairn/expected_json.hpp"
#include "cairn/json_limits.hpp"
#include "cairn/plugin/error.hpp"

namespace cairn::plugin {
namespace {

using Json = nlohmann::json;

[[noreturn]] void refuse(const std::string& origin, const std::string& reason) {
  throw Error(CAIRN_DAMAGED, origin + " " + reason + "; replace the file with a good copy");
}

/// Receives the JSON library's events, and reports each value with the keys that lead to it.
class JsonPathTracker {
 public:
  JsonPathTracker(const std::string& origin, const std::function<void(const JsonPath&, const JsonValue&)>& visit)
      : origin_(origin), visit_(visit) {}

  bool null() { return report({JsonValue::kNull}); }
  bool boolean(bool /*value*/) { return report({}); }
  bool number_integer(int64_t /*negative*/) { return report({}); }
  bool number_float(double /*value*/, const std::string& /*text*/) { return report({}); }
  bool binary(Json::binary_t& /*value*/) { return report({}); }
  bool string(std::string& text) { return report({JsonValue::kText, text}); }

  bool number_unsigned(uint64_t count) {
    return report(count > INT64_MAX ? JsonValue{} : JsonValue{JsonValue::kCount, {}, static_cast<int64_t>(count)});
  }

  bool start_object(size_t /*members*/) { return enter(JsonValue::kObject); }
  bool start_array(size_t /*elements*/) { return enter(JsonValue::kArray); }
  bool end_object() { return leave(); }
  bool end_array() { return leave(); }

  bool key(std::string& key) {
    if (!keys_.back().insert(key).second) refuse(origin_, "has the key '" + key + "' twice");
    path_.back() = key;
    return true;
  }

  bool parse_error(size_t position, const std::string& /*token*/, const Json::exception& /*error*/) {
    refuse(origin_, "is not valid JSON at byte " + std::to_string(position));
  }

 private:
  bool report(const JsonValue& value) {
    if (path_.empty() && value.kind != JsonValue::kObject) refuse(origin_, "is not a JSON object");
    if (!path_.empty()) visit_(path_, value);
    return true;
  }

  bool enter(JsonValue::Kind kind) {
    report({kind});
    path_.emplace_back();
    keys_.emplace_back();
    return true;
  }

  bool leave() {
    path_.pop_back();
    keys_.pop_back();
    return true;
  }

  const std::string& origin_;
  const std::function<void(const JsonPath&, const JsonValue&)>& visit_;
  JsonPath path_;
  std::vector<std::unordered_set<std::string>> keys_;  // the keys seen so far in each open container
};

std::string indented_object(const JsonMembers& members, std::string_view indent) {
  std::string text = "{";
  for (const auto& [name, json] : members) {
    text.append(text.size() == 1 ? "\n  " : ",\n  ").append(indent);
    append_json_string(text, name);
    text.append(": ").append(json);
  }
  return std::move(text.append("\n").append(indent).append("}"));
}

}  // namespace

std::string json_string(std::string_view text) {
  std::string json;
  json.reserve(text.size() + 2);
  append_json_string(json, text);
  return json;
}

void append_json_string(std::string& json, std::string_view text) {
  // Nearly every name needs no escapes, and a plan quotes each of them.
  if (std::ranges::all_of(text, [](char c) { return is_plain_in_json(c); })) {
    json.append(1, '"').append(text).append(1, '"');
    return;
  }

  const Json value(text);
  try {
    json += value.dump();
  } catch (const Json::type_error&) {
    const std::string readable = value.dump(-1, ' ', false, Json::error_handler_t::replace);
    throw Error(CAIRN_INVALID, "the name " + readable + " is not valid UTF-8; rename it");
  }
}

std::string json_array(const Shape& numbers) {
  std::string text = "[";
  for (const int64_t number : numbers) {
    if (text.size() > 1) text += ',';
    text += std::to_string(number);
  }
  return text + ']';
}

std::string json_object(const JsonMembers& members) { return indented_object(members, "  "); }

std::string json_file(const JsonMembers& members) {
  std::string text = indented_object(members, "") + '\n';
  const bool is_shallow =
      text.find('[') == std::string::npos && std::cmp_less(std::ranges::count(text, '{'), kMaxJsonDepth);
  check_readable(text, is_shallow ? Nesting::within_limits : Nesting::unknown);
  return text;
}

void check_readable(std::string_view text, Nesting nesting) {
  if (text.size() <= kMaxJsonSize &&
      (nesting == Nesting::unknown ? !json_excess(text) : !has_too_many_json_values(text)))
    return;
  throw Error(CAIRN_INVALID,
              "a header or index would be too large to read back; track fewer tensors in each model, or give them "
              "shorter names");
}

void walk_json(std::string_view text, const std::string& origin,
               const std::function<void(const JsonPath&, const JsonValue&)>& visit) {
  // The library would take a NUL for the end, and ignore whatever follows.
  if (text.find('\0') != std::string_view::npos) refuse(origin, "is not valid JSON: it has a NUL byte");
  JsonPathTracker walker(origin, visit);
  std::optional<std::string> excess;
  try {
    excess = parse_within_limits(text, walker);
  } catch (const Error&) {
    // A limit that the text breaks further on says more than the first value that `visit` did not expect.
    excess = json_excess(text);
    if (!excess) throw;
  }
  if (excess) refuse(origin, *excess);
}

std::string with_members(std::string_view text, const std::string& origin, const JsonMembers& members) {
  // Printing recurses, so the depth must be known to be sane first.
  walk_json(text, origin, [](const JsonPath&, const JsonValue&) {});
  Json object = Json::parse(text);
  for (const auto& [key, value] : members) {
    if (value.empty()) {
      object.erase(std::string(key));
    } else {
      object[std::string(key)] = Json::parse(std::string_view(value));
    }
  }
  return object.dump(2) + '\n';
}

}  // namespace cairn::plugin
