#include "checkpoint/listing.h"

#include <algorithm>

#include "base/fail.h"
#include "base/log.h"
#include "checkpoint/commit.h"
#include "checkpoint/run_record.h"
#include "checkpoint/verify.h"

namespace cairn {
namespace {

/// A checkpoint that a crash has left aside for one that never came is still the one that counts.
bool is_hidden(Storage& storage, const Path& folder, const std::string& name) {
  if (name.starts_with(kReplacedPrefix)) return exists(storage, folder / name.substr(kReplacedPrefix.size()));
  return is_hidden_name(name);
}

void add_checkpoint(Storage& storage, const Path& path, std::vector<Listed>& listed) {
  // A stream may be a link to another disk, whereas a link to a checkpoint is only another name for it.
  if (storage.status(path, Storage::Links::keep).type == Storage::Type::link) return;
  try {
    read_twice_if_damaged([&] { listed.push_back({path, read_summary(storage, path)}); });
  } catch (const Error& error) {
    if (error.kind() != Kind::damaged) throw;
    // A running job may have pruned it just now.
    if (exists(storage, path)) listed.push_back({path, std::nullopt, error.what()});
  }
}

void add_checkpoints(Storage& storage, const Path& folder, int depth, const OnUnreadable& on_unreadable,
                     std::vector<Listed>& listed) {
  for (const std::string& name : storage.list(folder)) {
    const Path path = folder / name;
    try {
      if (is_hidden(storage, folder, name)) continue;
      const Storage::Type type = storage.status(path, Storage::Links::follow).type;
      // It may be a stream on a disk that is not mounted.
      if (type == Storage::Type::none && depth > 0 && exists(storage, path)) {
        fail(Kind::io, "it is a link to something that is not there");
      }
      if (type != Storage::Type::folder) continue;
      if (is_checkpoint(storage, path)) {
        add_checkpoint(storage, path, listed);
      } else if (depth > 0) {
        add_checkpoints(storage, path, depth - 1, on_unreadable, listed);
      }
    } catch (const Error& error) {
      on_unreadable(path, error);
    }
  }
}

std::vector<Listed> list_below(Storage& storage, const Path& folder, int depth, const OnUnreadable& on_unreadable) {
  std::vector<Listed> listed;
  add_checkpoints(storage, folder, depth, on_unreadable, listed);
  // Copies and conversions have their original's sequence. It comes after them, so that it is taken for the newest.
  std::ranges::stable_sort(listed, {}, [](const Listed& one) {
    return std::pair(one.summary ? one.summary->sequence : -1, one.in_place());
  });
  return listed;
}

void add_runs(Storage& storage, const Path& folder, int depth, std::vector<Path>& runs) {
  for (const std::string& name : storage.list(folder)) {
    const Path path = folder / name;
    try {
      if (is_hidden_name(name) || !is_folder(storage, path) || is_checkpoint(storage, path)) continue;
      if (exists(storage, path / kRunRecordName)) {
        runs.push_back(path);
      } else if (depth > 0) {
        add_runs(storage, path, depth - 1, runs);
      }
    } catch (const Error& error) {
      log::debug("{}", error.what());
    }
  }
}

}  // namespace

// A run may have a disk to itself, where only root can look in lost+found.
bool is_hidden_name(const std::string& name) { return name.starts_with('.') || name == "lost+found"; }

bool is_numbered_name(const std::string& name) { return name.find_first_of("0123456789") != std::string::npos; }

bool Listed::set_aside() const {
  const std::string name = path.filename();
  return name.find("." + std::string(kDamagedSuffix)) != std::string::npos && (!summary || summary->name != name);
}

void warn_of_unreadable(const Path& entry, const Error& error) {
  if (error.kind() != Kind::io) throw error;
  log::warning("ignoring {}: {}", entry.string(), error.what());
}

void require_numbered(const Path& entry, const Error& error) {
  if (is_numbered_name(entry.filename()) || error.kind() != Kind::io) throw error;
  log::debug("{}", error.what());
}

std::vector<Listed> list_stream(Storage& storage, const Path& folder, const OnUnreadable& on_unreadable) {
  return list_below(storage, folder, 0, on_unreadable);
}

std::vector<Listed> list_run(Storage& storage, const Path& folder, const OnUnreadable& on_unreadable) {
  return list_below(storage, folder, 1, on_unreadable);
}

std::vector<Listed> list_neighbours(Storage& storage, const Path& checkpoint) {
  const Path run = checkpoint.parent_path().parent_path();
  return exists(storage, run / kRunRecordName) ? list_run(storage, run)
                                               : list_stream(storage, checkpoint.parent_path(), warn_of_unreadable);
}

std::vector<Path> find_runs_below(Storage& storage, const Path& folder) {
  std::vector<Path> runs;
  if (!exists(storage, folder / kRunRecordName)) add_runs(storage, folder, 1, runs);
  return runs;
}

}  // namespace cairn
