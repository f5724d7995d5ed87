#include "config/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "base/environment.h"
#include "base/fail.h"
#include "base/text.h"
#include "base/url.h"
#include "base/user_path.h"
#include "config/document.h"

namespace cairn {
namespace {

bool is_override(const toml::source_region& source) { return source.path && source.path->starts_with(kOverride); }

std::string origin_of(const toml::source_region& source) {
  if (!source.path) return {};
  const bool has_lines = !is_override(source) && *source.path != kBuiltConfig;
  return has_lines ? fmt::format("{}:{}", *source.path, source.begin.line) : *source.path;
}

std::string written(const toml::node& node) {
  if (node.is_table()) return "a table";
  if (const auto* text = node.as_string()) return fmt::format("\"{}\"", text->get());
  if (const auto* number = node.as_floating_point()) return fmt::to_string(number->get());
  std::ostringstream out;
  node.visit([&](const auto& value) { out << value; });
  return out.str();
}

}  // namespace

struct Table::Node {
  std::shared_ptr<const toml::table> document;
  const toml::table* table;  // null when absent
  std::string prefix;
  std::string origin;

  const toml::node* find(const std::string& key) const { return table != nullptr ? table->get(key) : nullptr; }

  std::string origin_of_key(const std::string& key) const {
    return find(key) != nullptr ? origin_of(table->find(key)->first.source()) : origin;
  }

  [[noreturn]] void expected(const std::string& key, const std::string& what) const {
    fail(Kind::usage, "{}: {}{} must be {}, not {}", origin_of_key(key), prefix, key, what, written(*find(key)));
  }

  template <typename Number>
  Number within(const std::string& key, Number value, Number least, Number most) const {
    if (value >= least && value <= most) return value;
    expected(key, most == std::numeric_limits<Number>::max() ? fmt::format("at least {}", least)
                                                             : fmt::format("from {} to {}", least, most));
  }
};

Table Table::load(const std::filesystem::path& file, const std::vector<std::string>& overrides) {
  const auto document = std::make_shared<const toml::table>(read_document(file, overrides));
  return Table(std::make_shared<Node>(Node{document, document.get(), "", file.string()}));
}

Table Table::parse(const std::string& text, const std::vector<std::string>& overrides) {
  const std::string origin(kBuiltConfig);
  const auto document = std::make_shared<const toml::table>(parse_document(text, origin, overrides));
  return Table(std::make_shared<Node>(Node{document, document.get(), "", origin}));
}

void Table::allow(const std::vector<std::string>& keys) const {
  for (const std::string& key : this->keys()) {
    if (std::ranges::count(keys, key) > 0) continue;
    fail(Kind::usage, "{}: unknown key '{}{}'. {}", node_->origin_of_key(key), node_->prefix, key,
         suggestion(key, keys));
  }
}

bool Table::has(const std::string& key) const { return node_->find(key) != nullptr; }

std::vector<std::string> Table::keys() const {
  if (node_->table == nullptr) return {};
  std::vector<const toml::key*> keys;
  for (const auto& [key, node] : *node_->table) keys.push_back(&key);
  std::ranges::stable_sort(keys, {}, [](const toml::key* key) {
    const toml::source_region& source = key->source();
    return std::tuple(is_override(source), source.begin.line, source.begin.column);
  });
  std::vector<std::string> names;
  names.reserve(keys.size());
  for (const toml::key* key : keys) names.emplace_back(key->str());
  return names;
}

Table Table::table(const std::string& key, const std::string& example) const {
  const toml::node* node = node_->find(key);
  if (node != nullptr && !node->is_table()) {
    node_->expected(key, example.empty() ? "a table" : "a table such as " + example);
  }
  return Table(std::make_shared<Node>(Node{node_->document, node != nullptr ? node->as_table() : nullptr,
                                           node_->prefix + key + ".", node_->origin_of_key(key)}));
}

std::optional<bool> Table::flag(const std::string& key) const {
  const toml::node* node = node_->find(key);
  if (node == nullptr) return std::nullopt;
  if (!node->is_boolean()) node_->expected(key, "true or false");
  return node->as_boolean()->get();
}

std::optional<int64_t> Table::integer(const std::string& key, int64_t least, int64_t most) const {
  const toml::node* node = node_->find(key);
  if (node == nullptr) return std::nullopt;
  if (const auto* integer = node->as_integer()) return node_->within(key, integer->get(), least, most);
  const auto whole = node->is_floating_point() ? whole_number(node->as_floating_point()->get()) : std::nullopt;
  if (whole) return node_->within(key, *whole, least, most);
  // In an override, digits that overflow TOML's integers are a bare string.
  if (!is_huge_number(node->value_or(written(*node)))) node_->expected(key, "a whole number");
  node_->expected(
      key, fmt::format("a whole number from {} to {}", std::max(least, -kLargestWhole), std::min(most, kLargestWhole)));
}

std::optional<double> Table::number(const std::string& key, double least, double most) const {
  const toml::node* node = node_->find(key);
  if (node == nullptr) return std::nullopt;
  const auto number = node->is_number() ? node->value<double>() : std::nullopt;
  if (!number || !std::isfinite(*number)) node_->expected(key, "a number");
  return node_->within(key, *number, least, most);
}

std::optional<double> Table::seconds(const std::string& key) const {
  const toml::node* node = node_->find(key);
  if (node == nullptr || node->is_number()) return number(key, 0, kLongestDuration);
  const auto seconds = parse_duration(node->value_or(std::string_view()));
  if (!seconds) {
    node_->expected(key, fmt::format("a number of seconds up to {}, or a time such as \"10m\"", kLongestDuration));
  }
  return seconds;
}

std::optional<std::string> Table::text(const std::string& key) const {
  const toml::node* node = node_->find(key);
  if (node == nullptr) return std::nullopt;
  if (node->is_string()) return node->as_string()->get();
  // In --set run.trial=7, what looks like a number is a bare string.
  const std::string origin = node_->origin_of_key(key);
  const std::string assignment = std::string(kOverride) + node_->prefix + key + "=";
  if (!origin.starts_with(assignment) || !node->is_value()) node_->expected(key, "text in quotes");
  return origin.substr(assignment.size());
}

std::vector<std::string> Table::texts(const std::string& key) const {
  const toml::node* node = node_->find(key);
  if (node == nullptr) return {};
  if (const auto* text = node->as_string()) return {text->get()};
  const toml::array* array = node->as_array();
  if (array == nullptr || (!array->empty() && !array->is_homogeneous(toml::node_type::string))) {
    node_->expected(key, "a list of texts in quotes");
  }
  std::vector<std::string> texts;
  for (const toml::node& element : *array) texts.push_back(element.as_string()->get());
  return texts;
}

std::optional<size_t> Table::choice(const std::string& key, const std::vector<std::string>& choices) const {
  const auto word = text(key);
  if (!word) return std::nullopt;
  const auto found = std::ranges::find(choices, lowercase(*word));
  if (found == choices.end()) reject(key, fmt::format("cannot be \"{}\". {}", *word, suggestion(*word, choices)));
  return found - choices.begin();
}

std::optional<std::filesystem::path> Table::path(const std::string& key) const {
  if (const auto problem = url_problem(text(key).value_or(""))) reject(key, *problem);
  return place(key);
}

std::optional<std::filesystem::path> Table::place(const std::string& key) const {
  const auto path = text(key);
  if (!path) return std::nullopt;
  if (path->empty()) node_->expected(key, "a path");
  if (const auto problem = place_problem(*path)) reject(key, *problem);
  return is_url(*path) ? normal_path(*path) : expand_home(*path);
}

std::optional<Value> Table::value(const std::string& key) const {
  const toml::node* node = node_->find(key);
  if (node == nullptr) return std::nullopt;
  if (const auto* flag = node->as_boolean()) return flag->get();
  if (const auto* integer = node->as_integer()) return integer->get();
  if (const auto* number = node->as_floating_point()) return number->get();
  if (const auto* text = node->as_string()) return text->get();
  node_->expected(key, "a number, text, true or false");
}

std::map<std::string, std::string> Table::origins() const {
  std::map<std::string, std::string> origins;
  for (const std::string& key : keys()) {
    origins[node_->prefix + key] = node_->origin_of_key(key);
    if (node_->find(key)->is_table()) origins.merge(table(key).origins());
  }
  return origins;
}

void Table::reject(const std::string& key, const std::string& problem) const {
  fail(Kind::usage, "{}: {}{} {}", node_->origin_of_key(key), node_->prefix, key, problem);
}

}  // namespace cairn
