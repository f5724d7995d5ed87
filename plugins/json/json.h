// JSON for files that may be large or hostile. Only json.cpp sees the JSON library, which is slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "cairn/limits.hpp"
#include "cairn/slice.hpp"

namespace cairn::plugin {

/// Quotes and escapes `text`. Throws CAIRN_INVALID for text that is not UTF-8.
std::string json_string(std::string_view text);
/// The same, at the end of `json`.
void append_json_string(std::string& json, std::string_view text);
/// Gives text such as [2,3].
std::string json_array(const Shape& numbers);

/// An object's members by name. Each value is JSON text already.
using JsonMembers = std::map<std::string_view, std::string>;

/// An object with a line for each member, indented so that it can be a member of a json_file.
std::string json_object(const JsonMembers& members);
/// A whole file's text: an object with a line for each member. Throws as check_readable does.
std::string json_file(const JsonMembers& members);

/// What a writer knows of how deep its JSON is, and of how long the shapes in it are.
enum class Nesting : uint8_t { unknown, within_limits };

/// For writers. Throws CAIRN_INVALID for the text of a header or index that a reader would refuse. It is much faster
/// where the nesting is known.
void check_readable(std::string_view text, Nesting nesting = Nesting::unknown);

struct JsonValue {
  enum Kind { kObject, kArray, kText, kCount, kNull, kOther };

  Kind kind = kOther;
  std::string_view text;  ///< set for kText
  int64_t count = 0;      ///< set for kCount, which is a whole number that is not negative
};

/// The keys that lead to a value. An array's elements have an empty key.
using JsonPath = std::vector<std::string>;

/// Visits every value, containers before their contents, without building a tree. Throws CAIRN_DAMAGED,
/// naming `origin`, unless `text` is one object with no repeated keys and within the limits.
void walk_json(std::string_view text, const std::string& origin,
               const std::function<void(const JsonPath&, const JsonValue&)>& visit);

/// The object `text`, indented and sorted, with `members` (whose values are JSON) added or replaced. One
/// with an empty value is removed. Throws as walk_json does.
std::string with_members(std::string_view text, const std::string& origin, const JsonMembers& members);

}  // namespace cairn::plugin
