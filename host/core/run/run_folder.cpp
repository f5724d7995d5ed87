#include "run/run_folder.h"

#include <algorithm>
#include <ranges>

#include "base/fail.h"
#include "base/log.h"
#include "checkpoint/base.h"
#include "checkpoint/commit.h"
#include "checkpoint/leftovers.h"
#include "checkpoint/stream_links.h"
#include "checkpoint/verify.h"
#include "config/check_config.h"
#include "config/name_template.h"
#include "run/retention.h"

namespace cairn {
namespace {

/// Also in the folders of streams that the config no longer has.
void recover_streams(Storage& storage, const Config& config, const Path& run) {
  for (const std::string& name : storage.list(run)) {
    const Path folder = run / name;
    if (std::ranges::count(config.streams, name, &Stream::id) > 0) {
      if (is_folder(storage, folder)) recover_folder(storage, folder);
    } else if (!is_hidden_name(name) && storage.status(folder, Storage::Links::keep).type == Storage::Type::folder) {
      try_to("tidy up", [&] { recover_folder(storage, folder); });
    }
  }
}

}  // namespace

RunFolder::RunFolder(Storage& storage, const Config& config, Path path, double lock_patience)
    : storage_(storage), config_(config), path_(std::move(path)) {
  try {
    make_folders(storage_, path_);
    lock_.emplace(storage_, path_, lock_patience);
    // Ahead of all else that is written, since what a killed save has left may be what fills the disk.
    recover_streams(storage_, config_, path_);
    for (const Stream& stream : config_.streams) {
      make_folders(storage_, path_ / stream.id);
      const Path trial = staging_path(path_ / stream.id, "trial");
      storage_.make_folder(trial);
      abandon(storage_, trial);
    }
  } catch (const Error& error) {
    if (error.kind() != Kind::io) throw;
    fail(Kind::usage, "{} must be a folder that this user can write to: {}", key_title(config_, "run.dir"),
         error.what());
  }
}

void RunFolder::set_aside_damaged(const Path& checkpoint, const std::string& damage) {
  const Path aside = set_aside(storage_, checkpoint, std::string(kDamagedSuffix));
  log::warning("skipping a damaged checkpoint, now set aside as {}: {}", aside.string(), damage);
}

void RunFolder::begin(RunRecord record, int64_t step, std::string resumed_from) {
  record_ = std::move(record);
  start_step_ = step;
  resumed_from_ = std::move(resumed_from);
  lock_->claim();
  for (const Listed& one : list()) sequence_ = std::max(sequence_, one.summary ? one.summary->sequence : 0);
  start_sequence_ = sequence_;
  write_run_record(storage_, path_, record_);
  for (const Stream& stream : config_.streams) {
    const std::vector<Summary> own = own_checkpoints(stream);
    point_link(storage_, path_ / stream.id / "latest", own.empty() ? "" : own.back().name);
    point_best(stream, own);
  }
}

std::vector<Summary> RunFolder::own_checkpoints(const Stream& stream) const {
  std::vector<Summary> own;
  for (const Listed& one : list_stream(storage_, path_ / stream.id)) {
    // One that a user has copied or renamed is the user's.
    if (one.sound() && record_.follows(*one.summary) && one.summary->stream == stream.id &&
        one.summary->name == one.path.filename()) {
      own.push_back(*one.summary);
    }
  }
  return own;
}

std::set<int64_t> RunFolder::steps_of(const Stream& stream) const {
  std::set<int64_t> steps;
  for (const Summary& one : own_checkpoints(stream)) steps.insert(one.progress.step);
  return steps;
}

std::optional<RunFolder::LastFull> RunFolder::last_full(const Stream& stream, int64_t step) const {
  std::optional<LastFull> last;
  std::string content;
  for (const Summary& one : own_checkpoints(stream)) {
    if (one.progress.step >= step) continue;
    if (!one.base) {
      last = {path_ / stream.id / one.name};
      content = one.content;
    } else if (last && one.base->hash == content) {
      last->deltas = one.base->position;
    }
  }
  return last;
}

bool RunFolder::is_needed(const Listed& checkpoint, const std::vector<Listed>& others) const {
  return pinned_.contains(storage_.resolve(checkpoint.path)) ||
         std::ranges::any_of(others, [&](const Listed& other) { return is_base_of(storage_, checkpoint, other); });
}

RunFolder::Committed RunFolder::commit_save(const Stream& stream, const Path& staging, Manifest& manifest,
                                            bool scheduled) {
  lock_->check_claim();
  manifest.run = record_.id;
  manifest.stream = stream.id;
  manifest.sequence = ++sequence_;
  manifest.lineage = record_.lineage;
  manifest.resumed_from = resumed_from_;
  Committed committed{make_room(stream, manifest, scheduled)};
  commit(storage_, staging, manifest, committed.path);
  point_link(storage_, path_ / stream.id / "latest", manifest.name);
  // The checkpoint is safe by now, so what fails here must not make its save look failed.
  try_to("prune", [&] { prune(stream, manifest, committed.pruned); });
  return committed;
}

/// Gives the path to commit to, where nothing is left but what may be replaced.
Path RunFolder::make_room(const Stream& stream, const Manifest& manifest, bool scheduled) {
  const Progress& progress = manifest.progress;
  for (Path path = path_ / stream.id / checkpoint_name(stream.name, progress);;
       path += "-step-" + std::to_string(progress.step)) {
    if (!exists(storage_, path)) return path;
    const auto move_away = [&](const std::string& suffix, std::string_view what) {
      log::warning("{} was {}, and is now {}", path.string(), what, set_aside(storage_, path, suffix).string());
      return path;
    };
    const bool is_link = storage_.status(path, Storage::Links::keep).type == Storage::Type::link;
    if (is_link || !is_checkpoint(storage_, path)) return move_away("moved", "in the way of a checkpoint");
    Summary there;
    try {
      read_twice_if_damaged([&] { there = read_summary(storage_, path); });
    } catch (const Error& error) {
      if (error.kind() != Kind::damaged) throw;
      set_aside_damaged(path, error.what());
      return path;
    }
    const auto replace = [&] {
      std::vector<Listed> others = list();
      others.push_back({path, manifest});
      const bool loses_base = there.content != content_hash(manifest.files) && is_needed({path, there}, others);
      return loses_base ? move_away("base", "the base of a delta") : path;
    };
    if (!record_.owns(there)) return config_.overwrite ? replace() : move_away("other-run", "another run's");
    if (!record_.follows(there))
      return move_away("branch-" + std::to_string(there.lineage.branch), "on an abandoned branch");
    // A scheduled save past the step that the run resumed from is doing again what a crash undid.
    const bool is_own = there.stream == stream.id && there.name == path.filename();
    const bool redone = scheduled && there.progress.step > start_step_ && there.sequence <= start_sequence_;
    if (is_own && (there.progress.step == progress.step || redone) && supersedes(manifest, there)) return replace();
  }
}

void RunFolder::point_best(const Stream& stream, const std::vector<Summary>& own) {
  if (stream.keep.best == 0) return;  // a link of that name is then the user's
  const std::vector<size_t> best = best_of(own, stream.keep);
  point_link(storage_, path_ / stream.id / "best", best.empty() ? "" : own[best[0]].name);
}

void RunFolder::prune(const Stream& stream, const Summary& newest, std::vector<Path>& pruned) {
  if (keeps_all(stream.keep)) return;
  if (stream.keep.best > 0 && !newest.metrics.contains(stream.keep.metric)) {
    log::warning("{}/{} has no metric '{}', so it cannot be among the best", stream.id, newest.name,
                 stream.keep.metric);
  }
  const std::vector<Summary> own = own_checkpoints(stream);
  point_best(stream, own);
  const std::vector<size_t> doomed = to_prune(own, stream.keep);
  if (doomed.empty()) return;
  // Newest first, so that a base is free to go once its last delta has gone.
  std::vector<Listed> remaining = list();
  for (const size_t index : doomed | std::views::reverse) {
    const Listed checkpoint{path_ / stream.id / own[index].name, own[index]};
    if (is_needed(checkpoint, remaining)) continue;
    // One that it had replaced, and that could not be deleted then, must not come back in its place.
    recover_replacement(storage_, checkpoint.path);
    discard(storage_, checkpoint.path);
    pruned.push_back(checkpoint.path);
    std::erase_if(remaining, [&](const Listed& other) { return other.path == checkpoint.path; });
  }
}

}  // namespace cairn
