#include "storage/links.h"

#include <algorithm>

#include "base/fail.h"

namespace cairn {
namespace {

/// The Hub's cache names its files by their hashes, so a link can reach only a file that its maker has.
bool is_in_hub_cache(const Path& file, const Path& folder) {
  const Path blobs = file.parent_path();
  if (blobs.filename() == "blobs" && blobs.parent_path().filename().string().starts_with("models--")) return true;
  // From CACHE/REPOSITORY/snapshots/REVISION, a file that repositories share is below CACHE/blobs.
  for (Path above = folder.parent_path(); above.has_relative_path(); above = above.parent_path()) {
    if (above.filename() == "snapshots" && lies_within(file, above.parent_path().parent_path() / "blobs")) return true;
  }
  return false;
}

}  // namespace

void refuse_link_outside(const Path& folder, const std::string& name) {
  // What cannot be resolved cannot be opened either, and the reader says why.
  std::error_code error;
  const Path file = std::filesystem::canonical(folder / name, error);
  if (error) return;
  const Path root = std::filesystem::canonical(folder, error);
  if (error || lies_within(file, root) || is_in_hub_cache(file, root)) return;
  fail(Kind::usage, "{} is a link to {}, outside its folder. If you trust that, use a copy made with `cp -rL`.",
       (folder / name).string(), file.string());
}

bool lies_within(const Path& inner, const Path& outer) {
  return std::ranges::mismatch(outer, inner).in1 == outer.end();
}

}  // namespace cairn
