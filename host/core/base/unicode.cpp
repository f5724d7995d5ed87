// The part of text.h that decodes UTF-8.
#include <fmt/format.h>

#include <boost/locale/encoding_utf.hpp>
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

/// True for the C0 and C1 control codes, and for the Unicode marks that break lines or reorder text.
bool acts_on_a_terminal(utf::code_point point) {
  return point < 0x20 || (point >= 0x7f && point < 0xa0) || point == 0x61c || point == 0x200e || point == 0x200f ||
         (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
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

bool is_utf8(std::string_view text) {
  namespace conv = boost::locale::conv;
  try {
    conv::utf_to_utf<char>(std::to_address(text.begin()), std::to_address(text.end()), conv::stop);
    return true;
  } catch (const conv::conversion_error&) {
    return false;
  }
}

std::optional<std::string> encoding_problem(std::string_view text) {
  if (is_utf8(text)) return std::nullopt;
  // The library does not say where it stopped, so it is asked about each line.
  size_t line = 1;
  for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos && is_utf8(text.substr(0, end)); ++line) {
    text.remove_prefix(end + 1);
  }
  return fmt::format("is not UTF-8 in line {}. Save it as UTF-8.", line);
}

}  // namespace cairn
