#include "base/local_path.h"

#include "base/environment.h"
#include "base/fail.h"
#include "base/text.h"

namespace cairn {
namespace {

/// A chain of schemes counts too, as in fsspec's "simplecache::s3".
bool is_scheme(std::string_view text) {
  const size_t link = text.find("::");
  const std::string_view first = text.substr(0, link);
  return first.size() >= 2 && first[0] >= 'a' && first[0] <= 'z' &&
         first.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-.") == std::string_view::npos &&
         (link == std::string_view::npos || is_scheme(text.substr(link + 2)));
}

}  // namespace

std::optional<std::string> url_problem(std::string_view path) {
  const size_t colon = path.find(":/");
  if (colon == std::string_view::npos) return std::nullopt;
  const std::string scheme = lowercase(path.substr(0, colon));
  if (!is_scheme(scheme)) return std::nullopt;
  return fmt::format(
      "is a URL, and Cairn has no support for {}://. Give a path on a mounted filesystem, and copy to or from there "
      "with another tool. For a local folder that is really named '{}', put ./ in front.",
      scheme, path.substr(0, colon + 1));
}

std::filesystem::path local_path(const std::string& path) {
  if (const auto problem = url_problem(path)) fail(Kind::usage, "{} {}", path, *problem);
  std::filesystem::path expanded = expand_home(path);
  if (expanded.is_relative() && is_working_folder_gone()) {
    fail(Kind::usage,
         "cannot find {}, since the folder that you are in was replaced or removed. Run `cd \"$PWD\"` and try again.",
         path);
  }
  return expanded;
}

bool is_working_folder_gone() {
  std::error_code error;
  return std::filesystem::current_path(error).empty() && error == std::errc::no_such_file_or_directory;
}

}  // namespace cairn
