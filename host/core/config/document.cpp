#include "config/document.h"

#include <array>
#include <cstring>
#include <fstream>
#include <sstream>

#include "base/fail.h"
#include "base/text.h"
#include "base/user_path.h"
#include "config/nesting.h"

namespace cairn {
namespace {

constexpr size_t kMaxConfigSize = 10'000'000;

/// The file may be a pipe, which has no size to ask for.
std::string read_config_text(const std::filesystem::path& file) {
  if (const auto problem = url_problem(file.native())) fail(Kind::usage, "{} {}", without_password(file), *problem);
  std::error_code error;
  if (is_directory(file, error)) fail(Kind::usage, "{} is a folder. Name a TOML config file.", file.string());
  std::ifstream in(file, std::ios::binary);
  if (!in) fail(Kind::usage, "cannot read the config {}: {}", file.string(), std::strerror(errno));
  std::string text;
  for (std::array<char, 4096> piece{}; in.read(piece.data(), piece.size()).gcount() > 0;) {
    text.append(piece.data(), in.gcount());
    if (text.size() <= kMaxConfigSize) continue;
    fail(Kind::usage, "{} has more than the limit of {} for a config. Name a TOML config file.", file.string(),
         format_size(kMaxConfigSize));
  }
  return text;
}

std::string nesting_problem() {
  return fmt::format("it is nested deeper than the limit of {}. Use fewer dots and brackets.", kMaxTomlDepth);
}

/// Shortens text for a message, since a key that is refused for its length would fill the screen.
std::string shortened(const std::string& text) {
  constexpr size_t kLongest = 200;
  return text.size() <= kLongest ? text : text.substr(0, kLongest) + "...";
}

toml::table parse_text(const std::string& text, const std::string& origin) {
  if (const auto problem = encoding_problem(text)) fail(Kind::usage, "{} {}", origin, *problem);
  if (const auto line = line_nested_too_deep(text)) {
    fail(Kind::usage, "{}:{}: {}", origin, *line, nesting_problem());
  }
  try {
    return toml::parse(text, std::string_view(origin));
  } catch (const toml::parse_error& problem) {
    fail(Kind::usage, "{}:{}: not valid TOML: {}", origin, problem.source().begin.line, problem.description());
  }
}

toml::table parse_override(const std::string& assignment) {
  const std::string origin = std::string(kOverride) + without_password(assignment);
  const size_t equals = assignment.find('=');
  if (equals == std::string::npos) fail(Kind::usage, "{}: write KEY=VALUE, as in train.steps=100", origin);
  std::ostringstream quoted;
  quoted << toml::value(assignment.substr(equals + 1));
  const bool structured = assignment.find_first_of("{[", equals) == equals + 1;
  std::string problem;
  for (const std::string& value : {assignment.substr(equals + 1), quoted.str()}) {
    const std::string text = assignment.substr(0, equals + 1) + value;
    try {
      if (!line_nested_too_deep(text)) return toml::parse(text, std::string_view(origin));
      problem = nesting_problem();
    } catch (const toml::parse_error& error) {
      problem = fmt::format("not valid TOML: {}", error.description());
    }
    // "{ steps = }" is a broken table, but "{user}/runs" is a bare string.
    if (structured && value.find('=') != std::string::npos) break;
  }
  fail(Kind::usage, "{}: {}", shortened(origin), problem);
}

/// Dotted keys reach into tables, whereas a value written as a table replaces the one that was there.
void merge(toml::table& into, toml::table& from) {
  for (auto&& [key, node] : from) {
    toml::table* existing = into.get_as<toml::table>(key.str());
    toml::table* table = node.as_table();
    if (existing != nullptr && table != nullptr && !table->is_inline()) {
      merge(*existing, *table);
    } else {
      into.erase(key.str());
      node.visit([&, &key = key](auto& value) { into.insert(key, std::move(value)); });
    }
  }
}

}  // namespace

toml::table read_document(const std::filesystem::path& file, const std::vector<std::string>& overrides) {
  return parse_document(read_config_text(file), file.string(), overrides);
}

toml::table parse_document(const std::string& text, const std::string& origin,
                           const std::vector<std::string>& overrides) {
  toml::table document = parse_text(text, origin);
  for (const std::string& assignment : overrides) {
    toml::table changes = parse_override(assignment);
    merge(document, changes);
  }
  return document;
}

}  // namespace cairn
