#include "repository/folder/leftovers.h"

#include <set>

#include "base/checksum.h"
#include "base/try_to.h"
#include "policy/current_line.h"
#include "repository/folder/commit.h"
#include "repository/layout.h"

namespace cairn {
namespace {

// A command's staging folder has a file beside it, which is locked for as long as the command lives.
constexpr std::string_view kCommandPrefix = ".cairn-convert-";
constexpr std::string_view kLockSuffix = ".lock";

Path lock_of(Path staging) { return staging += kLockSuffix; }

/// The rest of each name in the folder that starts with the prefix.
std::set<std::string> names_after(std::string_view prefix, FileSystem& disk, const Path& folder) {
  std::set<std::string> rests;
  for (const std::string& name : disk.list(folder)) {
    if (name.starts_with(prefix)) rests.insert(name.substr(prefix.size()));
  }
  return rests;
}

void trash_if_dead(FileSystem& disk, const Path& staging) {
  const Store::Type type = disk.status(lock_of(staging), Store::Links::keep).type;
  if (type != Store::Type::none && type != Store::Type::file) return;
  const auto lock = disk.try_lock(lock_of(staging));
  // If the lock can be taken twice, this filesystem has no locks, and the owner may be alive.
  if (!lock || disk.try_lock(lock_of(staging))) return;
  // In one step: where locks do not reach other hosts, the owner may be alive, and must not commit a part.
  if (exists(disk, staging)) disk.rename(staging, trash_path(staging.parent_path()));
  disk.remove(lock_of(staging));
}

/// 1.0 moved a write-protected checkpoint to the trash when it was due for pruning, and could not empty that.
void empty_trash(FileSystem& disk, const Path& trash) {
  if (!disk.status(trash, Store::Links::keep).read_only) return remove_tree(disk, trash);
  const std::string name = read_summary(disk, trash).name;
  if (!is_plain_name(name)) return;
  Path home = trash.parent_path() / name;
  if (exists(disk, home)) home = unused_name(disk, home, "earlier");
  disk.rename(trash, home);
  log::warning("{} is write-protected, so it has been taken back out of the trash", home.string());
}

/// When copies of a run are merged, what now has a name need not be what was meant to replace the one that had it.
void keep_unless_superseded(FileSystem& disk, const Path& destination) {
  const Path replaced = replaced_path(destination);
  const bool is_folder = disk.status(replaced, Store::Links::keep).type == Store::Type::folder;
  if (!is_folder || !is_checkpoint(disk, replaced) || !is_checkpoint(disk, destination)) return;
  try {
    const Summary old = read_summary(disk, replaced);
    const Summary now = read_summary(disk, destination);
    if (now.run != old.run || now.stream.empty() || follows(history_after(now), old)) return;
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::damaged) throw;
  }
  disk.rename(replaced, unused_name(disk, destination, "earlier"));
}

void clear_what_nobody_uses(FileSystem& disk, const Path& folder) {
  for (const std::string& rest : names_after(kCommandPrefix, disk, folder)) {
    const Path staging = folder / (std::string(kCommandPrefix) + rest.substr(0, rest.find('.')));
    try_to("tidy up", [&] { trash_if_dead(disk, staging); });
  }
  const std::set<std::string> trash = names_after(kTrashPrefix, disk, folder);
  // Until its rename is durable, a power cut can make a checkpoint of the trash again.
  disk.sync_folder(folder);
  for (const std::string& rest : trash) {
    try_to("tidy up", [&] { empty_trash(disk, folder / (std::string(kTrashPrefix) + rest)); });
  }
}

}  // namespace

void try_to_remove(FileSystem& disk, const Path& path) {
  try_to("tidy up", [&] { remove_tree(disk, path); });
}

void recover_folder(FileSystem& disk, const Path& folder) {
  // First, since it frees space and needs none.
  for (const std::string& token : names_after(kStagingPrefix, disk, folder)) {
    try_to_remove(disk, staging_path(folder, token));
  }
  clear_what_nobody_uses(disk, folder);
  for (const std::string& name : names_after(kReplacedPrefix, disk, folder)) {
    keep_unless_superseded(disk, folder / name);
    recover_replacement(disk, folder / name);
  }
}

void with_own_staging(FileSystem& disk, const Path& parent, const std::function<void(const Path&)>& work) {
  clear_what_nobody_uses(disk, parent);
  Path staging;
  std::unique_ptr<File> lock;
  // Another command may clear the file away between its being made and its being locked.
  while (!lock || !exists(disk, lock_of(staging))) {
    staging = parent / (std::string(kCommandPrefix) + unique_token());
    lock = disk.try_lock(lock_of(staging));
  }
  try {
    work(staging);
  } catch (...) {
    try_to_remove(disk, staging);
    try_to_remove(disk, lock_of(staging));
    throw;
  }
  try_to_remove(disk, lock_of(staging));
}

}  // namespace cairn
