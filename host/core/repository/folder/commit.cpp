#include "repository/folder/commit.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <ctime>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/thread_pool.h"
#include "plugin/folder_tables.h"
#include "repository/folder/users_files.h"

namespace cairn {
namespace {

/// Renames within a folder, for good. If that fails but has happened, as it has when only the sync fails, the
/// thing moves on to `fallback`. Left in place, it would seem durable, and a second sync would prove nothing.
void rename_durably(FileSystem& disk, const Path& from, const Path& to, const Path& fallback) {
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

void rename_durably(FileSystem& disk, const Path& from, const Path& to) { rename_durably(disk, from, to, from); }

}  // namespace

Path staging_path(const Path& parent, const std::string& token) {
  return parent / (std::string(kStagingPrefix) + token);
}

Path replaced_path(const Path& destination) {
  return destination.parent_path() / (std::string(kReplacedPrefix) + destination.filename().string());
}

Path trash_path(const Path& parent) { return parent / (std::string(kTrashPrefix) + unique_token()); }

void require_files(FileSystem& disk, const Path& staging, const std::vector<FileRecord>& files) {
  ThreadPool::io().for_each(files.size(), [&](size_t i) {
    const Path path = staging / files[i].name;
    const Store::Status status = disk.status(path, Store::Links::keep);
    if (status.type == Store::Type::file && status.size == files[i].size) return;
    fail(Kind::io,
         "{} is not there as rank {} wrote it. Check that all ranks share the filesystem, and that nothing else "
         "deletes from it.",
         path.string(), files[i].rank);
  });
}

void commit(FileSystem& disk, const Path& staging, Manifest& manifest, const Path& destination) {
  manifest.name = destination.filename();
  manifest.created = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
  manifest.content = content_hash(manifest.files);
  manifest.edited.clear();
  manifest.bytes = 0;
  for (const FileRecord& file : manifest.files) manifest.bytes += file.size;
  std::ranges::sort(manifest.files, {}, &FileRecord::name);

  require_files(disk, staging, manifest.files);
  write_text(disk, staging / kManifestName, encode_manifest(manifest));
  disk.sync_folder(staging);

  // A folder cannot be renamed over another, so the old one steps aside until the new one is durable.
  recover_replacement(disk, destination);
  const bool replacing = exists(disk, destination);
  if (replacing) rename_durably(disk, destination, replaced_path(destination));
  // Not back to its staging name, under which it would be emptied while a power cut could still reveal it.
  const Path trash = trash_path(destination.parent_path());
  try {
    rename_durably(disk, staging, destination, trash);
  } catch (const Error&) {
    try_to("undo a commit", [&] {
      recover_replacement(disk, destination);
      if (exists(disk, trash)) discard(disk, trash);
    });
    throw;
  }
  if (replacing)
    try_to("delete a replaced checkpoint", [&] {
      move_users_files(disk, replaced_path(destination), destination);
      discard(disk, replaced_path(destination));
    });
}

void recover_replacement(FileSystem& disk, const Path& destination) {
  const Path old = replaced_path(destination);
  if (!exists(disk, old)) return;
  if (!exists(disk, destination)) return rename_durably(disk, old, destination);
  // Whoever put the new one there may have died before it was durable.
  disk.sync_folder(destination.parent_path());
  move_users_files(disk, old, destination);
  discard(disk, old);
}

void discard(FileSystem& disk, const Path& checkpoint) {
  const Path trash = trash_path(checkpoint.parent_path());
  rename_durably(disk, checkpoint, trash);
  remove_tree(disk, trash);
}

Path unused_name(FileSystem& disk, const Path& folder, const std::string& suffix) {
  Path aside = folder.string() + "." + suffix;
  for (int number = 2; exists(disk, aside); ++number) {
    aside = folder.string() + "." + suffix + "-" + std::to_string(number);
  }
  return aside;
}

Path set_aside(FileSystem& disk, const Path& folder, const std::string& suffix) {
  Path aside = unused_name(disk, folder, suffix);
  rename_durably(disk, folder, aside);
  return aside;
}

void try_to(std::string_view what, const std::function<void()>& chore) {
  try {
    chore();
  } catch (const Error& error) {
    log::warning("could not {}: {}", what, error.what());
  }
}

void abandon(FileSystem& disk, const Path& staging) {
  try_to("tidy up", [&] { remove_tree(disk, staging); });
}

}  // namespace cairn
