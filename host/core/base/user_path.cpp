#include "base/user_path.h"

#include "base/environment.h"
#include "base/fail.h"
#include "base/text.h"
#include "base/url.h"

namespace cairn {
namespace {

/// A chain of schemes counts too, as in fsspec's "simplecache::s3".
bool is_chain_of_schemes(std::string_view text) {
  const size_t link = text.find("::");
  return is_scheme(text.substr(0, link)) &&
         (link == std::string_view::npos || is_chain_of_schemes(text.substr(link + 2)));
}

bool looks_like_url(std::string_view path) {
  const size_t colon = path.find(":/");
  return colon != std::string_view::npos && is_chain_of_schemes(lowercase(path.substr(0, colon)));
}

std::string how_to_name_a_local_folder(std::string_view path) {
  return fmt::format("For a local folder that is really named '{}', put ./ in front.", path.substr(0, path.find('/')));
}

}  // namespace

std::optional<std::string> url_problem(std::string_view path) {
  if (!looks_like_url(path)) return std::nullopt;
  return "is a URL, which only a run, a checkpoint or a model folder can be. Copy it to a mounted filesystem with "
         "another tool. " +
         how_to_name_a_local_folder(path);
}

std::optional<std::string> place_problem(std::string_view path) {
  if (!looks_like_url(path)) return std::nullopt;
  if (without_password(std::string(path)) != path) {
    return "is a URL with credentials in it, which would be logged and stored. Give them in the environment.";
  }
  const std::optional<Url> url = parse_url(path);
  if (url && is_utf8(path) && !url->bucket.empty() && without_dots(path).native().starts_with(url->root())) {
    return std::nullopt;
  }
  return "is a URL, but not of the form s3://BUCKET/PREFIX. " + how_to_name_a_local_folder(path);
}

std::filesystem::path local_path(const std::string& path) {
  if (const auto problem = url_problem(path)) fail(Kind::usage, "{} {}", without_password(path), *problem);
  std::filesystem::path expanded = expand_home(path);
  if (expanded.is_relative() && is_working_folder_gone()) {
    fail(Kind::usage,
         "cannot find {}, since the folder that you are in was replaced or removed. Run `cd \"$PWD\"` and try again.",
         path);
  }
  return expanded;
}

std::filesystem::path place_path(const std::string& path) {
  if (const auto problem = place_problem(path)) fail(Kind::usage, "{} {}", without_password(path), *problem);
  return is_url(path) ? normal_path(path) : local_path(path);
}

std::string without_password(const std::string& text) {
  const size_t slashes = text.find("://");
  if (slashes == std::string::npos) return text;
  // A secret key may have slashes in it, so what tells is the colon or the @ before the first one.
  const size_t start = slashes + 3;
  const size_t end = text.rfind('@');
  const bool has_password =
      end != std::string::npos && end >= start && text.find_first_of(":@", start) < text.find('/', start);
  return has_password ? text.substr(0, start) + "***" + text.substr(end) : text;
}

bool is_working_folder_gone() {
  std::error_code error;
  return std::filesystem::current_path(error).empty() && error == std::errc::no_such_file_or_directory;
}

}  // namespace cairn
