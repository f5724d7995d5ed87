#include "base/local_path.h"

#include "base/environment.h"
#include "base/fail.h"
#include "base/text.h"

namespace cairn {

std::optional<std::string> url_problem(std::string_view path) {
  const size_t colon = path.find(":/");
  if (colon == std::string_view::npos) return std::nullopt;
  const std::string scheme = lowercase(path.substr(0, colon));
  if (scheme.size() < 2 || scheme[0] < 'a' || scheme[0] > 'z' ||
      scheme.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-.") != std::string::npos) {
    return std::nullopt;
  }
  return fmt::format(
      "is a URL, and Cairn has no support for {}://. Give a path on a mounted filesystem, and copy to or from there "
      "with another tool. For a local folder that is really named '{}', put ./ in front.",
      scheme, path.substr(0, colon + 1));
}

std::filesystem::path local_path(const std::string& path) {
  if (const auto problem = url_problem(path)) fail(Kind::usage, "{} {}", path, *problem);
  return expand_home(path);
}

}  // namespace cairn
