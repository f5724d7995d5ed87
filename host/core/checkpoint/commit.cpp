#include "checkpoint/commit.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <ctime>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/thread_pool.h"
#include "checkpoint/users_files.h"
#include "plugin/folder_tables.h"

namespace cairn {
namespace {

/// Renames within a folder, for good. If that fails but has happened, as it has when only the sync fails, the
/// thing moves on to `fallback`. Left in place, it would seem durable, and a second sync would prove nothing.
void rename_durably(Storage& storage, const Path& from, const Path& to, const Path& fallback) {
  try {
    storage.rename(from, to);
    storage.sync_folder(to.parent_path());
  } catch (const Error&) {
    try_to("take back a rename", [&] {
      if (!exists(storage, from) && exists(storage, to)) storage.rename(to, fallback);
    });
    throw;
  }
}

void rename_durably(Storage& storage, const Path& from, const Path& to) { rename_durably(storage, from, to, from); }

}  // namespace

Path staging_path(const Path& parent, const std::string& token) {
  return parent / (std::string(kStagingPrefix) + token);
}

Path replaced_path(const Path& destination) {
  return destination.parent_path() / (std::string(kReplacedPrefix) + destination.filename().string());
}

Path trash_path(const Path& parent) { return parent / (std::string(kTrashPrefix) + unique_token()); }

void require_files(Storage& storage, const Path& staging, const std::vector<FileRecord>& files) {
  ThreadPool::io().for_each(files.size(), [&](size_t i) {
    const Path path = staging / files[i].name;
    const Storage::Status status = storage.status(path, Storage::Links::keep);
    if (status.type == Storage::Type::file && status.size == files[i].size) return;
    fail(Kind::io,
         "{} is not there as rank {} wrote it. Check that all ranks share the filesystem, and that nothing else "
         "deletes from it.",
         path.string(), files[i].rank);
  });
}

void commit(Storage& storage, const Path& staging, Manifest& manifest, const Path& destination) {
  manifest.name = destination.filename();
  manifest.created = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
  manifest.content = content_hash(manifest.files);
  manifest.edited.clear();
  manifest.bytes = 0;
  for (const FileRecord& file : manifest.files) manifest.bytes += file.size;
  std::ranges::sort(manifest.files, {}, &FileRecord::name);

  require_files(storage, staging, manifest.files);
  write_text(storage, staging / kManifestName, encode_manifest(manifest));
  storage.sync_folder(staging);

  // A folder cannot be renamed over another, so the old one steps aside until the new one is durable.
  recover_replacement(storage, destination);
  const bool replacing = exists(storage, destination);
  if (replacing) rename_durably(storage, destination, replaced_path(destination));
  // Not back to its staging name, under which it would be emptied while a power cut could still reveal it.
  const Path trash = trash_path(destination.parent_path());
  try {
    rename_durably(storage, staging, destination, trash);
  } catch (const Error&) {
    try_to("undo a commit", [&] {
      recover_replacement(storage, destination);
      if (exists(storage, trash)) discard(storage, trash);
    });
    throw;
  }
  if (replacing)
    try_to("delete a replaced checkpoint", [&] {
      move_users_files(storage, replaced_path(destination), destination);
      discard(storage, replaced_path(destination));
    });
}

void recover_replacement(Storage& storage, const Path& destination) {
  const Path old = replaced_path(destination);
  if (!exists(storage, old)) return;
  if (!exists(storage, destination)) return rename_durably(storage, old, destination);
  // Whoever put the new one there may have died before it was durable.
  storage.sync_folder(destination.parent_path());
  move_users_files(storage, old, destination);
  discard(storage, old);
}

void discard(Storage& storage, const Path& checkpoint) {
  const Path trash = trash_path(checkpoint.parent_path());
  rename_durably(storage, checkpoint, trash);
  remove_tree(storage, trash);
}

Path unused_name(Storage& storage, const Path& folder, const std::string& suffix) {
  Path aside = folder.string() + "." + suffix;
  for (int number = 2; exists(storage, aside); ++number) {
    aside = folder.string() + "." + suffix + "-" + std::to_string(number);
  }
  return aside;
}

Path set_aside(Storage& storage, const Path& folder, const std::string& suffix) {
  Path aside = unused_name(storage, folder, suffix);
  rename_durably(storage, folder, aside);
  return aside;
}

void try_to(std::string_view what, const std::function<void()>& chore) {
  try {
    chore();
  } catch (const Error& error) {
    log::warning("could not {}: {}", what, error.what());
  }
}

void abandon(Storage& storage, const Path& staging) {
  try_to("tidy up", [&] { remove_tree(storage, staging); });
}

}  // namespace cairn
