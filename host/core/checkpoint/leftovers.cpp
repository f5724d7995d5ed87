#include "checkpoint/leftovers.h"

#include <set>

#include "base/checksum.h"
#include "base/log.h"
#include "checkpoint/commit.h"
#include "checkpoint/current_line.h"

namespace cairn {
namespace {

// A command's staging folder has a file beside it, which is locked for as long as the command lives.
constexpr std::string_view kCommandPrefix = ".cairn-convert-";
constexpr std::string_view kLockSuffix = ".lock";

Path lock_of(Path staging) { return staging += kLockSuffix; }

/// What follows the prefix, in each name that has it.
std::set<std::string> names_after(std::string_view prefix, Storage& storage, const Path& folder) {
  std::set<std::string> rests;
  for (const std::string& name : storage.list(folder)) {
    if (name.starts_with(prefix)) rests.insert(name.substr(prefix.size()));
  }
  return rests;
}

void trash_if_dead(Storage& storage, const Path& staging) {
  const Storage::Type type = storage.status(lock_of(staging), Storage::Links::keep).type;
  if (type != Storage::Type::none && type != Storage::Type::file) return;
  const auto lock = storage.try_lock(lock_of(staging));
  // A lock that can be had twice says nothing of its owner.
  if (!lock || storage.try_lock(lock_of(staging))) return;
  // In one step: where locks do not reach other hosts, the owner may be alive, and must not commit a part.
  if (exists(storage, staging)) storage.rename(staging, trash_path(staging.parent_path()));
  storage.remove(lock_of(staging));
}

/// 1.0 moved a write-protected checkpoint to the trash when it was due for pruning, and could not empty that.
void empty_trash(Storage& storage, const Path& trash) {
  if (!storage.status(trash, Storage::Links::keep).read_only) return remove_tree(storage, trash);
  const std::string name = read_summary(storage, trash).name;
  if (!is_plain_name(name)) return;
  Path home = trash.parent_path() / name;
  if (exists(storage, home)) home = unused_name(storage, home, "earlier");
  storage.rename(trash, home);
  log::warning("{} is write-protected, so it has been taken back out of the trash", home.string());
}

/// When copies of a run are merged, what now has a name need not be what was meant to replace the one that had it.
void keep_unless_superseded(Storage& storage, const Path& destination) {
  const Path replaced = replaced_path(destination);
  const bool is_folder = storage.status(replaced, Storage::Links::keep).type == Storage::Type::folder;
  if (!is_folder || !is_checkpoint(storage, replaced) || !is_checkpoint(storage, destination)) return;
  try {
    const Summary old = read_summary(storage, replaced);
    const Summary now = read_summary(storage, destination);
    if (now.run != old.run || now.stream.empty() || follows(history_after(now), old)) return;
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::damaged) throw;
  }
  storage.rename(replaced, unused_name(storage, destination, "earlier"));
}

void clear_what_nobody_uses(Storage& storage, const Path& folder) {
  for (const std::string& rest : names_after(kCommandPrefix, storage, folder)) {
    const Path staging = folder / (std::string(kCommandPrefix) + rest.substr(0, rest.find('.')));
    try_to("tidy up", [&] { trash_if_dead(storage, staging); });
  }
  const std::set<std::string> trash = names_after(kTrashPrefix, storage, folder);
  // Until its rename is durable, a power cut can make a checkpoint of the trash again.
  storage.sync_folder(folder);
  for (const std::string& rest : trash) {
    try_to("tidy up", [&] { empty_trash(storage, folder / (std::string(kTrashPrefix) + rest)); });
  }
}

}  // namespace

void recover_folder(Storage& storage, const Path& folder) {
  // First, since it frees space and needs none.
  for (const std::string& token : names_after(kStagingPrefix, storage, folder)) {
    abandon(storage, staging_path(folder, token));
  }
  clear_what_nobody_uses(storage, folder);
  for (const std::string& name : names_after(kReplacedPrefix, storage, folder)) {
    keep_unless_superseded(storage, folder / name);
    recover_replacement(storage, folder / name);
  }
}

void with_own_staging(Storage& storage, const Path& parent, const std::function<void(const Path&)>& work) {
  clear_what_nobody_uses(storage, parent);
  Path staging;
  std::unique_ptr<File> lock;
  // Another command may clear the file away between its being made and its being locked.
  while (!lock || !exists(storage, lock_of(staging))) {
    staging = parent / (std::string(kCommandPrefix) + unique_token());
    lock = storage.try_lock(lock_of(staging));
  }
  try {
    work(staging);
  } catch (...) {
    abandon(storage, staging);
    abandon(storage, lock_of(staging));
    throw;
  }
  abandon(storage, lock_of(staging));
}

}  // namespace cairn
