#include "config/nesting.h"

#include <algorithm>
#include <string>
#include <vector>

namespace cairn {
namespace {

/// The place of the last character of the string that opens at `start`.
size_t end_of_toml_string(std::string_view toml, size_t start) {
  const char quote = toml[start];
  const std::string triple(3, quote);
  const bool multiline = toml.substr(start).starts_with(triple);
  for (size_t at = start + (multiline ? 3 : 1); at < toml.size(); ++at) {
    if (quote == '"' && toml[at] == '\\') {
      ++at;
    } else if (!multiline && toml[at] == quote) {
      return at;
    } else if (multiline && toml.substr(at).starts_with(triple)) {
      // The string's own last quotes may run into the closing ones.
      return std::min(toml.find_first_not_of(quote, at), toml.size()) - 1;
    }
  }
  return toml.size();
}

}  // namespace

std::optional<size_t> line_nested_too_deep(std::string_view toml) {
  std::vector<size_t> open;  // the depth at each bracket that is not closed yet
  size_t depth = 0;
  for (size_t at = 0; at < toml.size(); ++at) {
    const char c = toml[at];
    if (c == '"' || c == '\'') {
      at = end_of_toml_string(toml, at);
    } else if (c == '#') {
      at = std::min(toml.find('\n', at), toml.size()) - 1;
    } else if (c == '.') {
      ++depth;
    } else if (c == '[' || c == '{') {
      open.push_back(depth++);
    } else if ((c == ']' || c == '}') && !open.empty()) {
      depth = open.back();
      open.pop_back();
    } else if (c == ',' || c == '\n') {
      depth = open.empty() ? 0 : open.back() + 1;
    }
    if (depth > kMaxTomlDepth) return 1 + std::ranges::count(toml.substr(0, at), '\n');
  }
  return std::nullopt;
}

}  // namespace cairn
