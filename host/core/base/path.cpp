#include "base/path.h"

#include <algorithm>

namespace cairn {

Path normal_path(const Path& path) {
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
