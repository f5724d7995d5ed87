#include "run/run_folder.h"

#include <algorithm>

#include "base/fail.h"
#include "base/log.h"
#include "checkpoint/commit.h"
#include "checkpoint/leftovers.h"
#include "checkpoint/stream_links.h"
#include "config/check_config.h"
#include "run/stream_owner.h"

namespace cairn {
namespace {

/// Also in the folders of streams that the config no longer has, unless another run's job may be saving there.
void recover_streams(Storage& storage, const Config& config, const Path& run) {
  for (const std::string& name : storage.list(run)) {
    const Path folder = run / name;
    if (std::ranges::count(config.streams, name, &Stream::id) > 0) {
      if (is_folder(storage, folder)) recover_folder(storage, folder);
    } else if (!is_hidden_name(name)) {
      try {
        const bool is_plain = storage.status(folder, Storage::Links::keep).type == Storage::Type::folder;
        if (is_plain && !exists(storage, folder / kLockName)) recover_folder(storage, folder);
      } catch (const Error& error) {
        log::debug("{}", error.what());
      }
    }
  }
}

void prepare_stream(Storage& storage, const Stream& stream, const Path& folder) {
  make_folders(storage, folder);
  const Path trial = staging_path(folder, "trial");
  storage.make_folder(trial);
  abandon(storage, trial);
  restore_copied_link(storage, folder / "latest");
  if (stream.keep.best > 0) restore_copied_link(storage, folder / "best");
}

}  // namespace

RunFolder::RunFolder(Storage& storage, const Config& config, Path path, double lock_patience)
    : storage_(storage), config_(config), path_(std::move(path)) {
  for (const Stream& stream : config_.streams) site_.streams.insert(stream.id);
  try {
    make_folders(storage_, path_);
    site_.folder = FolderId::of(storage_, path_);
    lock_.emplace(storage_, path_, lock_patience);
    lock_streams_elsewhere(lock_patience);
    // Ahead of all else that is written, since what a killed save has left may be what fills the disk.
    recover_streams(storage_, config_, path_);
    for (const Stream& stream : config_.streams) prepare_stream(storage_, stream, path_ / stream.id);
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
    if (exists(storage_, folder) && storage_.status(folder, Storage::Links::follow).type == Storage::Type::none) {
      fail(Kind::usage,
           "{} is a link to a folder that is not there. Mount or create that, or remove the link to go on without "
           "the checkpoints there.",
           folder.string());
    }
    if (!lies_elsewhere(storage_, site_.folder, folder)) continue;
    refuse_anothers_stream(storage_, site_.folder, folder);
    streams_elsewhere_.insert(stream.id);
    if (locked.insert(storage_.resolve(folder)).second) stream_locks_.emplace_back(storage_, folder, patience);
  }
}

std::vector<Listed> RunFolder::list() {
  return list_run(storage_, path_, [&](const Path& entry, const Error& error) {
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
  const Path aside = set_aside(storage_, checkpoint, std::string(kDamagedSuffix));
  log::warning("skipping a damaged checkpoint, now set aside as {}: {}", aside.string(), damage);
}

}  // namespace cairn
