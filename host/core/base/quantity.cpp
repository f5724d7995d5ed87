// The part of text.h that reads and writes numbers, sizes and times.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/erase.hpp>
#include <charconv>
#include <cmath>
#include <span>

#include "base/text.h"

namespace cairn {
namespace {

constexpr auto kLargestWholeAsDouble = static_cast<double>(kLargestWhole);

template <typename Number>
std::optional<Number> parse_all_of(std::string_view text) {
  Number number{};
  const char* const end = std::to_address(text.end());
  const auto parsed = std::from_chars(std::to_address(text.begin()), end, number);
  return parsed.ec == std::errc() && parsed.ptr == end ? std::optional(number) : std::nullopt;
}

struct Unit {
  std::string_view spellings;
  double factor;
  bool has_fractions = true;
};

std::optional<double> parse_quantity(std::string_view text, std::span<const Unit> units) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  double number = 0;
  const char* const end = std::to_address(text.end());
  const auto [rest, error] = std::from_chars(std::to_address(text.begin()), end, number);
  if (error != std::errc() || !std::isfinite(number) || number < 0) return std::nullopt;
  std::string suffix = lowercase({rest, end});
  // Web pages and word processors put a no-break space before a unit.
  for (const char* space : {" ", "\t", "\u00a0", "\u202f"}) boost::algorithm::erase_all(suffix, space);
  for (const Unit& unit : units) {
    if (std::ranges::count(split(unit.spellings, '|'), suffix) == 0) continue;
    if (unit.has_fractions || whole_number(number)) return number * unit.factor;
  }
  return std::nullopt;
}

}  // namespace

std::optional<int64_t> parse_integer(std::string_view text) { return parse_all_of<int64_t>(text); }

std::optional<double> parse_number(std::string_view text) {
  const auto number = parse_all_of<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::optional<int64_t> whole_number(double number) {
  if (number != std::trunc(number) || std::abs(number) > kLargestWholeAsDouble) return std::nullopt;
  return static_cast<int64_t>(number);
}

bool is_huge_number(std::string_view text) { return std::abs(parse_number(text).value_or(0)) > kLargestWholeAsDouble; }

std::optional<int64_t> parse_size(std::string_view text) {
  // 1.5 is not meant as two bytes: it lacks its unit.
  constexpr std::array<Unit, 9> kUnits{{{"|b|byte|bytes", 1, false},
                                        {"k|kb", 1e3},
                                        {"m|mb", 1e6},
                                        {"g|gb", 1e9},
                                        {"t|tb", 1e12},
                                        {"ki|kib", 0x1p10},
                                        {"mi|mib", 0x1p20},
                                        {"gi|gib", 0x1p30},
                                        {"ti|tib", 0x1p40}}};
  const auto bytes = parse_quantity(text, kUnits);
  if (!bytes || *bytes > kLargestWholeAsDouble) return std::nullopt;
  return std::llround(*bytes);
}

std::optional<double> parse_duration(std::string_view text) {
  constexpr std::array<Unit, 4> kUnits{{{"|s|sec|secs|second|seconds", 1},
                                        {"m|min|mins|minute|minutes", 60},
                                        {"h|hr|hrs|hour|hours", 3600},
                                        {"d|day|days", 86400}}};
  const auto seconds = parse_quantity(text, kUnits);
  return seconds <= kLongestDuration ? seconds : std::nullopt;
}

std::string format_duration(double seconds) {
  const int64_t whole = std::llround(std::min(seconds, kLongestDuration));
  const int64_t minutes = whole / 60;
  const int64_t hours = minutes / 60;
  if (minutes == 0) return fmt::format("{}s", whole);
  if (hours == 0) return fmt::format("{}m {:02}s", minutes, whole % 60);
  if (hours < 24) return fmt::format("{}h {:02}m", hours, minutes % 60);
  return fmt::format("{}d {:02}h", hours / 24, hours % 24);
}

std::string format_size(uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  auto size = static_cast<double>(bytes);
  for (const char* unit : {"kB", "MB", "GB", "TB", "PB"}) {
    size /= 1000;
    if (size < 999.5) return fmt::format("{:.3g} {}", size, unit);
  }
  return fmt::format("{:.0f} PB", size);
}

}  // namespace cairn
