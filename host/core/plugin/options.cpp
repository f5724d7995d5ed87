#include "plugin/options.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"

namespace cairn {
namespace {

bool has_range(const cairn_option& option) {
  const std::pair range(option.minimum, option.maximum);
  return range != std::pair<int64_t, int64_t>(0, 0) && range != std::pair(INT64_MIN, INT64_MAX);
}

/// Takes "1e3" too.
std::optional<int64_t> parse_whole(const std::string& text) {
  if (const auto integer = parse_integer(text)) return integer;
  const auto number = parse_number(text);
  return number ? whole_number(*number) : std::nullopt;
}

std::optional<int64_t> read_integer(const cairn_option& option, const std::string& text) {
  if (option.type == CAIRN_OPTION_SIZE) return parse_size(text);
  if (option.type == CAIRN_OPTION_INTEGER) return parse_whole(text);
  if (lowercase(text) == "true") return 1;
  if (lowercase(text) == "false") return 0;
  return std::nullopt;
}

std::optional<OptionValue> read(const cairn_option& option, const std::string& text) {
  if (option.type == CAIRN_OPTION_NUMBER) {
    const auto number = parse_number(text);
    return number ? std::optional(OptionValue{.number = *number, .text = text}) : std::nullopt;
  }
  if (option.type == CAIRN_OPTION_TEXT) {
    if (option.choices == nullptr) return OptionValue{.text = text};
    for (const std::string& choice : split(option.choices, '|')) {
      if (lowercase(choice) == lowercase(text)) return OptionValue{.text = choice};
    }
    return std::nullopt;
  }
  const auto integer = read_integer(option, text);
  if (!integer || (has_range(option) && (*integer < option.minimum || *integer > option.maximum))) return std::nullopt;
  return OptionValue{.integer = *integer, .text = text};
}

/// Describes what the option takes. If `text` may have been refused for its size, this includes the limits.
std::string describe_wanted(const cairn_option& option, const std::string& text) {
  const bool is_size = option.type == CAIRN_OPTION_SIZE;
  if (!is_size && (option.type != CAIRN_OPTION_INTEGER || !is_huge_number(text))) return describe_type(option);
  const int64_t least = std::max(has_range(option) ? option.minimum : INT64_MIN, is_size ? 0 : -kLargestWhole);
  const int64_t most = std::min(has_range(option) ? option.maximum : INT64_MAX, kLargestWhole);
  if (!is_size) return fmt::format("a whole number from {} to {}", least, most);
  return fmt::format("a size from {} to {} bytes, such as {}", least, most, option.default_value);
}

}  // namespace

std::vector<OptionValue> resolve_options(const Library& library, const std::map<std::string, Value>& given,
                                         const OptionTitle& title) {
  std::vector<std::string> names;
  for (const cairn_option& option : library.options()) names.emplace_back(option.name);
  for (const auto& [name, value] : given) {
    if (std::ranges::count(names, name) > 0) continue;
    fail(Kind::usage, "{} is not an option of {}. {}", title(name), library.name(), suggestion(name, names));
  }

  std::vector<OptionValue> values;
  for (const cairn_option& option : library.options()) {
    const auto found = given.find(option.name);
    const std::string text = found == given.end()
                                 ? option.default_value
                                 : std::visit([](const auto& value) { return fmt::to_string(value); }, found->second);
    const auto value = read(option, text);
    if (!value) {
      const auto meant = option.choices != nullptr ? near_miss(text, split(option.choices, '|')) : std::nullopt;
      fail(Kind::usage, "{} must be {}, not '{}'.{}",
           found == given.end() ? fmt::format("{}'s default for {}", library.name(), option.name) : title(option.name),
           describe_wanted(option, text), text, meant ? fmt::format(" Did you mean '{}'?", *meant) : "");
    }
    values.push_back(*value);
  }
  return values;
}

Value typed_value(const cairn_option& option, const OptionValue& value) {
  if (option.type == CAIRN_OPTION_FLAG) return value.integer != 0;
  if (option.type == CAIRN_OPTION_NUMBER) return value.number;
  if (option.type == CAIRN_OPTION_TEXT) return value.text;
  return value.integer;
}

std::string describe_type(const cairn_option& option) {
  if (option.type == CAIRN_OPTION_FLAG) return "true|false";
  if (option.type == CAIRN_OPTION_NUMBER) return "a number";
  if (option.type == CAIRN_OPTION_TEXT) return option.choices != nullptr ? option.choices : "text";
  std::string kind = option.type == CAIRN_OPTION_SIZE ? "a size" : "a whole number";
  if (!has_range(option)) return kind;
  if (option.maximum == INT64_MAX) return fmt::format("{} of at least {}", kind, option.minimum);
  return fmt::format("{} from {} to {}", kind, option.minimum, option.maximum);
}

}  // namespace cairn
