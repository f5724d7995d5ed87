#include "repository/folder/folder_repository.h"

#include <algorithm>

#include "base/fail.h"
#include "base/log.h"
#include "config/check_config.h"
#include "repository/folder/commit.h"
#include "repository/folder/leftovers.h"
#include "repository/folder/stream_links.h"
#include "repository/folder/stream_owner.h"

namespace cairn {
namespace {

/// Also in the folders of streams that the config no longer has, unless another run's job may be saving there.
void recover_streams(FileSystem& disk, const Config& config, const Path& run) {
  for (const std::string& name : disk.list(run)) {
    const Path folder = run / name;
    if (std::ranges::count(config.streams, name, &Stream::id) > 0) {
      if (is_folder(disk, folder)) recover_folder(disk, folder);
    } else if (!is_hidden_name(name)) {
      try {
        const bool is_plain = disk.status(folder, Store::Links::keep).type == Store::Type::folder;
        if (is_plain && !exists(disk, folder / kLockName)) recover_folder(disk, folder);
      } catch (const Error& error) {
        log::debug("{}", error.what());
      }
    }
  }
}

void prepare_stream(FileSystem& disk, const Stream& stream, const Path& folder) {
  make_folders(disk, folder);
  const Path trial = staging_path(folder, "trial");
  disk.make_folder(trial);
  abandon(disk, trial);
  restore_copied_link(disk, folder / "latest");
  if (stream.keep.best > 0) restore_copied_link(disk, folder / "best");
}

}  // namespace

RunFolder::RunFolder(FileSystem& disk, const Config& config, Path path, double lock_patience)
    : disk_(disk), config_(config), path_(std::move(path)) {
  for (const Stream& stream : config_.streams) site_.streams.insert(stream.id);
  try {
    make_folders(disk_, path_);
    site_.folder = FolderId::of(disk_, path_);
    lock_.emplace(disk_, path_, lock_patience);
    lock_streams_elsewhere(lock_patience);
    // Ahead of all else that is written, since what a killed save has left may be what fills the disk.
    recover_streams(disk_, config_, path_);
    for (const Stream& stream : config_.streams) prepare_stream(disk_, stream, path_ / stream.id);
  } catch (const Error& error) {
    if (error.kind() != Kind::io) throw;
    fail(Kind::usage, "{} must be a folder that this user can write to: {}", key_title(config_, "run.dir"),
         error.what());
  }
}

void RunFolder::lock_streams_elsewhere(double patience) {
  std::set<Path> locked;
  for (const Stream& stream : config_.streams) {
    const Path folder = path_ / stream.id;
    if (exists(disk_, folder) && disk_.status(folder, Store::Links::follow).type == Store::Type::none) {
      fail(Kind::usage,
           "{} is a link to a folder that is not there. Mount or create that, or remove the link to go on without "
           "the checkpoints there.",
           folder.string());
    }
    if (!lies_elsewhere(disk_, site_.folder, folder)) continue;
    refuse_anothers_stream(disk_, site_.folder, folder);
    streams_elsewhere_.insert(stream.id);
    if (locked.insert(disk_.resolve(folder)).second) stream_locks_.emplace_back(disk_, folder, patience);
  }
}

std::vector<Listed> RunFolder::list() {
  return list_run(disk_, path_, [&](const Path& entry, const Error& error) {
    const Path inner = entry.lexically_relative(path_);
    if (!site_.streams.contains(*inner.begin())) {
      return warn_once(entry, fmt::format("ignoring {}: {}", entry.string(), error.what()));
    }
    if (!inner.has_parent_path() || std::ranges::count(config_.streams, inner.filename().string(), &Stream::name) > 0)
      throw error;
    require_numbered(entry, error);
  });
}

void RunFolder::warn_once(const Path& about, const std::string& message) {
  if (warned_of_.insert(about).second) log::warning("{}", message);
}

void RunFolder::set_aside_damaged(const Path& checkpoint, const std::string& damage) {
  const Path aside = set_aside(disk_, checkpoint, std::string(kDamagedSuffix));
  log::warning("skipping a damaged checkpoint, now set aside as {}: {}", aside.string(), damage);
}

}  // namespace cairn
