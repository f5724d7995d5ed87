// The part of text.h that decodes UTF-8.
#include <fmt/format.h>

#include <algorithm>
#include <boost/locale/utf.hpp>

#include "base/text.h"

namespace cairn {
namespace {

namespace utf = boost::locale::utf;

/// Takes the next character off `text`. For a byte that starts none, it takes that byte and gives nothing.
std::optional<utf::code_point> take_character(std::string_view& text) {
  const auto* next = text.begin();
  const utf::code_point point = utf::utf_traits<char>::decode(next, text.end());
  const bool valid = point != utf::illegal && point != utf::incomplete;
  text.remove_prefix(valid ? next - text.begin() : 1);
  return valid ? std::optional(point) : std::nullopt;
}

/// The two sets of control codes, and the marks that break lines or reorder text.
bool acts_on_a_terminal(utf::code_point point) {
  return point < 0x20 || (point >= 0x7f && point < 0xa0) || point == 0x61c || point == 0x200e || point == 0x200f ||
         (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

size_t valid_prefix_size(std::string_view text) {
  for (std::string_view rest = text; !rest.empty();) {
    const size_t position = text.size() - rest.size();
    if (!take_character(rest)) return position;
  }
  return text.size();
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::string_view before = text;
    const auto point = take_character(text);
    const std::string_view bytes = before.substr(0, before.size() - text.size());
    if (point && !acts_on_a_terminal(*point)) {
      shown += bytes;
    } else {
      for (const char byte : bytes) shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    }
  }
  return shown;
}

std::string printable_lines(std::string_view text) {
  std::string shown;
  for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1)) {
    shown.append(printable(text.substr(0, end))).append("\n");
  }
  return shown + printable(text);
}

bool is_utf8(std::string_view text) { return valid_prefix_size(text) == text.size(); }

std::optional<std::string> encoding_problem(std::string_view text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") || text.find('\0') < 2) {
    return "is UTF-16 or UTF-32 text. Save it as UTF-8.";
  }
  const size_t valid = valid_prefix_size(text);
  if (valid == text.size()) return std::nullopt;
  return fmt::format("is not UTF-8 in line {}. Save it as UTF-8.", 1 + std::ranges::count(text.substr(0, valid), '\n'));
}

}  // namespace cairn
