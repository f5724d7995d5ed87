#include "base/url.h"

namespace cairn {

bool is_scheme(std::string_view text) {
  return text.size() >= 2 && text[0] >= 'a' && text[0] <= 'z' &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-.") == std::string_view::npos;
}

bool is_url(const Path& path) {
  const std::string_view text = path.native();
  const size_t colon = text.find("://");
  return colon != std::string_view::npos && is_scheme(text.substr(0, colon));
}

std::optional<Url> parse_url(const Path& path) {
  if (!is_url(path)) return std::nullopt;
  const std::string& text = path.native();
  const size_t colon = text.find("://");
  const std::string rest = text.substr(colon + 3);
  const size_t slash = rest.find('/');
  return Url{text.substr(0, colon), rest.substr(0, slash), slash == std::string::npos ? "" : rest.substr(slash + 1)};
}

}  // namespace cairn
