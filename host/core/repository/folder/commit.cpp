#include "repository/folder/commit.h"

#include "base/try_to.h"
#include "manifest/verify.h"
#include "plugin/folder_tables.h"
#include "repository/folder/move_users_files.h"
#include "repository/layout.h"

namespace cairn {
namespace {

/// Renames within a folder, and syncs that. A rename can fail and yet have happened, as it has when only the sync
/// fails. Left so, it would seem durable, and a second sync would prove nothing. So `to` then moves on to `fallback`.
void rename_or_move_on(FileSystem& disk, const Path& from, const Path& to, const Path& fallback) {
  try {
    disk.rename(from, to);
    disk.sync_folder(to.parent_path());
  } catch (const Error&) {
    try_to("take back a rename", [&] {
      if (!exists(disk, from) && exists(disk, to)) disk.rename(to, fallback);
    });
    throw;
  }
}

void delete_replaced(FileSystem& disk, const Path& destination) {
  move_users_files(disk, replaced_path(destination), destination);
  discard(disk, replaced_path(destination));
}

}  // namespace

void rename_durably(FileSystem& disk, const Path& from, const Path& to) { rename_or_move_on(disk, from, to, from); }

void commit_folder(FileSystem& disk, const Path& staging, Manifest& manifest, const Path& destination) {
  // 1. Make the staging folder a whole, durable checkpoint under its hidden name.
  finish_manifest(manifest, destination.filename());
  require_files(disk, staging, manifest.files);
  write_text(disk, staging / kManifestName, encode_manifest(manifest));
  disk.sync_folder(staging);

  // 2. A folder cannot be renamed over another, so an old checkpoint steps aside. Listings still show it there.
  recover_replacement(disk, destination);
  const bool is_replacing = exists(disk, destination);
  if (is_replacing) rename_durably(disk, destination, replaced_path(destination));

  // 3. Commit. If that fails halfway, the new folder goes to the trash. Under its staging name it would be emptied
  // while a power cut could still bring it back as a checkpoint.
  const Path trash = trash_path(destination.parent_path());
  try {
    rename_or_move_on(disk, staging, destination, trash);
  } catch (const Error&) {
    try_to("undo a commit", [&] {
      recover_replacement(disk, destination);
      if (exists(disk, trash)) discard(disk, trash);
    });
    throw;
  }

  // 4. Only now may the old checkpoint go.
  if (is_replacing) try_to("delete a replaced checkpoint", [&] { delete_replaced(disk, destination); });
}

void recover_replacement(FileSystem& disk, const Path& destination) {
  const Path old = replaced_path(destination);
  if (!exists(disk, old)) return;
  if (!exists(disk, destination)) return rename_durably(disk, old, destination);
  // Whoever put the new one there may have died before it was durable.
  disk.sync_folder(destination.parent_path());
  delete_replaced(disk, destination);
}

void discard(FileSystem& disk, const Path& checkpoint) {
  const Path trash = trash_path(checkpoint.parent_path());
  rename_durably(disk, checkpoint, trash);
  remove_tree(disk, trash);
}

Path set_aside(FileSystem& disk, const Path& folder, const std::string& suffix) {
  Path aside = unused_name(disk, folder, suffix);
  rename_durably(disk, folder, aside);
  return aside;
}

}  // namespace cairn
