// A shortcut for the JSON that grows with the number of tensors. The shipped plugins and the host share this header,
// and it is not installed.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

#include "cairn/limits.hpp"
#include "cairn/slice.hpp"

namespace cairn {

/// Whether JSON has this character as it is between quotes. This leaves out all that is not ASCII.
constexpr bool is_plain_in_json(char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; }

/// Steps through text that is expected to be spelled exactly as Cairn writes it, many times faster than a general
/// parser. It judges nothing: once the text is not as expected, it takes no more, and the caller must give the whole
/// text to the general parser, which reads or refuses it.
class ExpectedJson {
 public:
  explicit ExpectedJson(std::string_view text) : rest_(text) { require(is_short_enough(text)); }

  /// Whether the text cannot be past the limit on values.
  static bool is_short_enough(std::string_view text) { return text.size() <= kMaxJsonValues; }

  bool is_as_expected() const { return is_as_expected_; }
  std::string_view rest() const { return rest_; }

  void require(bool condition) {
    if (condition) return;
    is_as_expected_ = false;
    rest_ = {};
  }

  /// Steps over `literal` if that comes next.
  bool take(std::string_view literal) {
    if (!rest_.starts_with(literal)) return false;
    rest_.remove_prefix(literal.size());
    return true;
  }

  void expect(std::string_view literal) { require(take(literal)); }

  /// Steps over all that comes before `literal`, and gives it unchecked.
  std::string_view up_to(std::string_view literal) {
    const size_t size = rest_.find(literal);
    require(size != std::string_view::npos);
    return skip(is_as_expected_ ? size : 0);
  }

  /// A string of ASCII in which only quotes and backslashes are escaped.
  std::string text() {
    expect("\"");
    std::string text(skip_plain());
    while (rest_.starts_with(R"(\")") || rest_.starts_with(R"(\\)")) {
      text += skip(2).back();
      text += skip_plain();
    }
    expect("\"");
    return text;
  }

  /// A whole number that is not negative.
  int64_t count() {
    int64_t count = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), count);
    const std::string_view digits = skip(static_cast<size_t>(end - rest_.data()));
    require(error == std::errc() && (digits == "0" || digits.front() >= '1'));
    return count;
  }

  /// A list of those, no longer than a shape may be.
  Shape counts() {
    Shape counts;
    expect("[");
    while (is_as_expected_ && !take("]")) {
      if (!counts.empty()) expect(",");
      counts.push_back(count());
      require(counts.size() <= kMaxDimensions);
    }
    return counts;
  }

 private:
  std::string_view skip(size_t size) {
    const std::string_view skipped = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return skipped;
  }

  std::string_view skip_plain() {
    const auto is_plain = [](char c) { return is_plain_in_json(c); };
    return skip(static_cast<size_t>(std::ranges::find_if_not(rest_, is_plain) - rest_.begin()));
  }

  std::string_view rest_;
  bool is_as_expected_ = true;
};

}  // namespace cairn
