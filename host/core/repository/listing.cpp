#include "repository/listing.h"

#include <algorithm>

#include "base/fail.h"
#include "base/log.h"
#include "manifest/run_record.h"
#include "manifest/verify.h"
#include "repository/folder/commit.h"

namespace cairn {
namespace {

/// A checkpoint that a crash has left aside for one that never came is still the one that counts.
bool is_hidden(Store& store, const Path& folder, const std::string& name) {
  if (name.starts_with(kReplacedPrefix)) return exists(store, folder / name.substr(kReplacedPrefix.size()));
  return is_hidden_name(name);
}

void add_checkpoint(Store& store, const Path& path, std::vector<Listed>& listed) {
  // A stream may be a link to another disk, whereas a link to a checkpoint is only another name for it.
  if (store.status(path, Store::Links::keep).type == Store::Type::link) return;
  try {
    read_twice_if_damaged([&] { listed.push_back({path, read_summary(store, path)}); });
  } catch (const Error& error) {
    if (error.kind() != Kind::damaged) throw;
    // A running job may have pruned it just now.
    if (exists(store, path)) listed.push_back({path, std::nullopt, error.what()});
  }
}

void add_checkpoints(Store& store, const Path& folder, int depth, const OnUnreadable& on_unreadable,
                     std::vector<Listed>& listed) {
  for (const std::string& name : store.list(folder)) {
    const Path path = folder / name;
    try {
      if (is_hidden(store, folder, name)) continue;
      const Store::Type type = store.status(path, Store::Links::follow).type;
      // It may be a stream on a disk that is not mounted.
      if (type == Store::Type::none && depth > 0 && exists(store, path)) {
        fail(Kind::io, "it is a link to something that is not there");
      }
      if (type != Store::Type::folder) continue;
      if (is_checkpoint(store, path)) {
        add_checkpoint(store, path, listed);
      } else if (depth > 0) {
        add_checkpoints(store, path, depth - 1, on_unreadable, listed);
      }
    } catch (const Error& error) {
      on_unreadable(path, error);
    }
  }
}

std::vector<Listed> list_below(Store& store, const Path& folder, int depth, const OnUnreadable& on_unreadable) {
  std::vector<Listed> listed;
  add_checkpoints(store, folder, depth, on_unreadable, listed);
  // Copies and conversions have their original's sequence. It comes after them, so that it is taken for the newest.
  std::ranges::stable_sort(listed, {}, [](const Listed& one) {
    return std::pair(one.summary ? one.summary->sequence : -1, one.in_place());
  });
  return listed;
}

void add_runs(Store& store, const Path& folder, int depth, std::vector<Path>& runs) {
  for (const std::string& name : store.list(folder)) {
    const Path path = folder / name;
    try {
      if (is_hidden_name(name) || !is_folder(store, path) || is_checkpoint(store, path)) continue;
      if (exists(store, path / kRunRecordName)) {
        runs.push_back(path);
      } else if (depth > 0) {
        add_runs(store, path, depth - 1, runs);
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

std::vector<Listed> list_stream(Store& store, const Path& folder, const OnUnreadable& on_unreadable) {
  return list_below(store, folder, 0, on_unreadable);
}

std::vector<Listed> list_run(Store& store, const Path& folder, const OnUnreadable& on_unreadable) {
  return list_below(store, folder, 1, on_unreadable);
}

std::vector<Listed> list_neighbours(Store& store, const Path& checkpoint) {
  const Path run = checkpoint.parent_path().parent_path();
  return exists(store, run / kRunRecordName) ? list_run(store, run)
                                             : list_stream(store, checkpoint.parent_path(), warn_of_unreadable);
}

std::vector<Path> find_runs_below(Store& store, const Path& folder) {
  std::vector<Path> runs;
  if (!exists(store, folder / kRunRecordName)) add_runs(store, folder, 1, runs);
  return runs;
}

}  // namespace cairn
