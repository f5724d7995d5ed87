#include "repository/folder/move_users_files.h"

#include <ranges>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "repository/layout.h"

namespace cairn {
namespace {

/// Makes the folders of `inner` below `folder`, and never goes through a link.
Path make_way(FileSystem& disk, Path folder, const Path& inner) {
  for (const Path& part : inner) {
    folder /= part;
    if (exists(disk, folder) && !is_real_folder(disk, folder)) folder = unused_name(disk, folder, "kept");
    disk.make_folder(folder);
    disk.sync_folder(folder.parent_path());
  }
  return folder;
}

void move_entry(FileSystem& disk, const Path& from, const Path& to) {
  if (is_real_folder(disk, from) && is_real_folder(disk, to)) {
    for (const std::string& name : disk.list(from)) move_entry(disk, from / name, to / name);
    return;
  }
  const bool must_give_way = clashes(to, [&](const Path& other) { return exists(disk, other); });
  const Path target = must_give_way ? unused_name(disk, to, "kept") : to;
  disk.rename(from, target);
  disk.sync_folder(target.parent_path());
  disk.sync_folder(from.parent_path());
  if (must_give_way) warn_of_clash(to, target);
}

}  // namespace

Path move_beside(FileSystem& disk, const Path& checkpoint, const std::vector<std::string>& users_files) {
  Path kept = unused_name(disk, checkpoint, "kept");
  make_folders(disk, kept);
  try {
    for (const Path inner : users_files) {
      move_entry(disk, checkpoint / inner, make_way(disk, kept, inner.parent_path()) / inner.filename());
    }
  } catch (const Error&) {
    if (disk.list(kept).empty()) disk.remove(kept);
    throw;
  }
  return kept;
}

void move_users_files(FileSystem& disk, const Path& old, const Path& destination) {
  if (!is_real_folder(disk, old)) return;
  try {
    const std::vector<std::string> names = find_users_files(disk, old);
    if (names.empty()) return;
    if (!is_real_folder(disk, destination)) fail(Kind::io, "{} is not a folder", destination.string());
    // Backwards, so that an earlier FILE.kept is in its place before FILE looks for a name.
    for (const std::string& name : names | std::views::reverse) {
      const Path inner(name);
      move_entry(disk, old / inner, make_way(disk, destination, inner.parent_path()) / inner.filename());
    }
    log::info("kept what Cairn had not written in {}: {}", destination.string(), join_some(names, 20));
  } catch (const Error& error) {
    fail(error.kind(), "{}. Any files of yours that were in {} are safe in {}, and the next overwrite moves them back.",
         error.what(), destination.string(), old.string());
  }
}

}  // namespace cairn
