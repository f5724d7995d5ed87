#include "repository/folder/stream_links.h"

#include "base/fail.h"
#include "base/try_to.h"
#include "manifest/markers.h"
#include "repository/folder/commit.h"
#include "repository/layout.h"
#include "repository/users_files.h"

namespace cairn {

void point_link(FileSystem& disk, const Path& link, const std::string& name) {
  try_to(fmt::format("update the link `{}`", link.filename().string()), [&] {
    const Store::Type type = disk.status(link, Store::Links::keep).type;
    // In a copy of a bucket, it is a small file. Any other file is the user's.
    const std::optional<Path> named = type == Store::Type::file ? read_alias(disk, link) : std::nullopt;
    const bool is_alias = type == Store::Type::link || (named && is_checkpoint(disk, *named));
    if (name.empty()) {
      if (is_alias) disk.remove(link);
      return;
    }
    if (type != Store::Type::none && !is_alias) fail(Kind::io, "{} is no link", link.string());
    const Path draft = staging_path(link.parent_path(), link.filename());
    try {
      remove_tree(disk, draft);
      disk.make_link(name, draft);
      disk.rename(draft, link);
    } catch (const Error&) {
      // Better none than one that passes another checkpoint off as this one.
      remove_tree(disk, link);
      throw;
    }
  });
}

void restore_copied_link(FileSystem& disk, const Path& link) {
  try_to(fmt::format("make a link of {}", link.string()), [&] {
    if (disk.status(link, Store::Links::keep).type != Store::Type::folder || !is_checkpoint(disk, link)) return;
    const Summary summary = read_summary(disk, link);
    const Path stream = link.parent_path();
    if (summary.stream != stream.filename() || !is_plain_name(summary.name)) return;
    Path target = stream / summary.name;
    if (exists(disk, target) && is_spare_copy(disk, link, summary, target)) {
      discard(disk, link);
    } else {
      if (exists(disk, target)) target = unused_name(disk, target, "copy");
      disk.rename(link, target);
    }
    point_link(disk, link, target.filename());
  });
}

}  // namespace cairn
