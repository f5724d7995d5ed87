#include "base/path.h"

#include <algorithm>

#include "base/url.h"

namespace cairn {

Path without_dots(const Path& path) {
  const std::optional<Url> url = parse_url(path);
  if (!url) return path.lexically_normal();
  const Path rest = Path("/" + url->bucket + "/" + url->key).lexically_normal();
  return url->scheme + ":/" + (rest.has_filename() ? rest : rest.parent_path()).string();
}

Path follow_relative(const Path& folder, const Path& relative) {
  if (relative.empty()) return {};
  const std::optional<Url> url = parse_url(folder);
  const bool leaves_bucket =
      url && (relative.is_absolute() || *(url->key / relative).lexically_normal().begin() == "..");
  return leaves_bucket ? Path() : without_dots(folder / relative);
}

Path normal_path(const Path& path) {
  if (is_url(path)) return without_dots(path);
  const Path absolute = std::filesystem::absolute(path.empty() ? "." : path);
  // Only the filesystem knows where ".." leads after a link.
  const bool climbs = std::ranges::count(absolute, Path("..")) > 0;
  const Path normal = climbs ? std::filesystem::weakly_canonical(absolute) : absolute.lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

bool lies_within(const Path& inner, const Path& outer) {
  return std::ranges::mismatch(outer, inner).in1 == outer.end();
}

}  // namespace cairn
