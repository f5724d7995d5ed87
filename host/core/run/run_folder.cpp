#include "run/run_folder.h"

#include <algorithm>
#include <ranges>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "checkpoint/added_files.h"
#include "checkpoint/base.h"
#include "checkpoint/commit.h"
#include "checkpoint/leftovers.h"
#include "checkpoint/stream_links.h"
#include "checkpoint/verify.h"
#include "config/check_config.h"
#include "config/name_template.h"
#include "run/retention.h"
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
    : storage_(storage), config_(config), path_(std::move(path)), job_(unique_token()) {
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
      fail(Kind::usage, "{} is a link to a folder that is not there. Mount or create that, or remove the link.",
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

void RunFolder::begin(Outset outset) {
  outset_ = std::move(outset);
  outset_.record.folder = site_.folder;
  resume_step_ = outset_.resume_step;
  sequence_ = outset_.sequence;
  lock_->claim();
  const std::vector<Listed> listed = list();
  for (const Listed& one : listed) sequence_ = std::max(sequence_, one.summary ? one.summary->sequence : 0);
  write_run_record(storage_, path_, outset_.record);
  for (const Stream& stream : config_.streams) {
    const std::vector<Summary> own = own_checkpoints(stream);
    point_latest_at_start(stream, own, listed);
    point_best(stream, own);
  }
}

/// A job that goes on from none of a stream's checkpoints has nothing newer to offer until it saves.
void RunFolder::point_latest_at_start(const Stream& stream, const std::vector<Summary>& own,
                                      const std::vector<Listed>& listed) {
  std::string name = own.empty() ? "" : own.back().name;
  for (const Listed& one : listed) {
    const bool is_on_branch = one.in_place() && one.summary->lineage.id == outset_.record.lineage.id;
    if (own.empty() && is_on_branch && one.stream() == stream.id) name = one.summary->name;
  }
  point_link(storage_, path_ / stream.id / "latest", name);
}

bool RunFolder::is_followed(const Summary& checkpoint) const {
  return outset_.record.owns(checkpoint) && (checkpoint.job == job_ || follows(outset_.history, checkpoint));
}

std::vector<Summary> RunFolder::own_checkpoints(const Stream& stream) const {
  std::vector<Summary> own;
  for (const Listed& one : list_stream(storage_, path_ / stream.id)) {
    // One that a user has copied or renamed is the user's.
    if (one.in_place() && is_followed(*one.summary)) own.push_back(*one.summary);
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

/// Why a checkpoint in this job's history may not be superseded all the same, or nothing.
std::string_view RunFolder::doubt_about(const Listed& checkpoint) const {
  if (outset_.history.loaded_in_part.contains(checkpoint.summary->job_and_step())) {
    return "the run went on from only a part of it";
  }
  // A run folder that has been moved cannot be told from a copy whose original has been moved, and still needs it.
  if (streams_elsewhere_.contains(checkpoint.stream()) && !checkpoint.summary->folder.is(site_.folder)) {
    return "another run folder may have saved it, through a link of its own";
  }
  return {};
}

RunFolder::Committed RunFolder::commit_save(const Stream& stream, const Path& staging, Manifest& manifest,
                                            bool scheduled) {
  lock_->check_claim();
  manifest.run = outset_.record.id;
  manifest.stream = stream.id;
  manifest.sequence = ++sequence_;
  manifest.lineage = outset_.record.lineage;
  manifest.resumed_from = outset_.resumed_from;
  manifest.job = job_;
  manifest.history = outset_.history;
  manifest.folder = site_.folder;
  manifest.resume_step = manifest.complete ? manifest.progress.step : resume_step_;
  manifest.models = stream.models;
  Committed committed{path_ / stream.id / checkpoint_name(stream.name, manifest.progress)};
  while (!clear_name(committed.path, manifest, scheduled)) {
    committed.path += "-step-" + std::to_string(manifest.progress.step);
  }
  commit(storage_, staging, manifest, committed.path);
  resume_step_ = manifest.resume_step;
  point_link(storage_, path_ / stream.id / "latest", manifest.name);
  // The checkpoint is safe by now, so what fails here must not make its save look failed.
  try_to("prune", [&] { prune(stream, manifest, committed.pruned); });
  return committed;
}

/// Leaves nothing at `path` but what the commit may replace, or else gives false.
bool RunFolder::clear_name(const Path& path, const Manifest& manifest, bool scheduled) {
  const Storage::Status status = storage_.status(path, Storage::Links::keep);
  if (status.type == Storage::Type::none) return true;
  if (status.read_only) {
    warn_once(path, fmt::format("{} is write-protected, so it stays where it is", path.string()));
    return false;
  }
  if (status.type == Storage::Type::link || !is_checkpoint(storage_, path)) {
    move_away(path, "moved", "in the way of a checkpoint");
    return true;
  }
  Listed old{path};
  try {
    read_twice_if_damaged([&] { old.summary = read_summary(storage_, path); });
  } catch (const Error& error) {
    if (error.kind() != Kind::damaged) throw;
    set_aside_damaged(path, error.what());
    return true;
  }
  const Summary& there = *old.summary;
  if (!outset_.record.owns(there)) {
    config_.overwrite ? prepare_to_replace(old, manifest) : move_away(path, "other-run", "another run's");
  } else if (!is_followed(there) && there.lineage.branch != manifest.lineage.branch) {
    move_away(path, "branch-" + std::to_string(there.lineage.branch), "on an abandoned branch");
  } else if (!supersedes(manifest, there)) {
    return false;
  } else if (!is_followed(there) || !doubt_about(old).empty()) {
    move_away(path, "earlier", "saved by an earlier job, and may not be superseded");
  } else {
    // A scheduled save does again what a crash undid, though its episodes may end at other steps.
    const bool redone = scheduled && there.job != job_ && !reaches(outset_.history.ancestors, there);
    const bool is_same_save = there.progress.step == manifest.progress.step || redone;
    if (!old.in_place() || !is_same_save) return false;
    prepare_to_replace(old, manifest);
  }
  return true;
}

void RunFolder::prepare_to_replace(const Listed& old, const Manifest& manifest) {
  std::vector<Listed> others = list();
  others.push_back({old.path, manifest});
  if (old.summary->content != content_hash(manifest.files) && is_needed(old, others)) {
    return move_away(old.path, "base", "the base of a delta");
  }
  const Alterations alterations = find_alterations(storage_, old.path);
  if (alterations.write_protected) return move_away(old.path, "earlier", "partly write-protected");
  if (alterations.added.empty()) return;
  log::warning("{} is replaced, and what was added to it is now in {}", old.path.string(),
               move_out(storage_, old.path, alterations.added).string());
}

void RunFolder::move_away(const Path& path, const std::string& suffix, std::string_view what) {
  log::warning("{} was {}, and is now {}", path.string(), what, set_aside(storage_, path, suffix).string());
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
    try_to("prune", [&] {
      if (!prune_if_allowed(checkpoint)) return;
      pruned.push_back(checkpoint.path);
      std::erase_if(remaining, [&](const Listed& other) { return other.path == checkpoint.path; });
    });
  }
}

/// Gives false for one that has to stay.
bool RunFolder::prune_if_allowed(const Listed& checkpoint) {
  const Path& path = checkpoint.path;
  if (const std::string_view doubt = doubt_about(checkpoint); !doubt.empty()) {
    warn_once(path, fmt::format("{} is not pruned, since {}. Delete it when no run needs it.", path.string(), doubt));
    return false;
  }
  const Alterations alterations = find_alterations(storage_, path);
  if (alterations.write_protected) {
    warn_once(path, fmt::format("{} is write-protected, so it stays where it is", path.string()));
    return false;
  }
  // One that it had replaced, and that could not be deleted then, must not come back in its place.
  recover_replacement(storage_, path);
  discard_all_but(storage_, path, alterations.added);
  if (!alterations.added.empty()) {
    log::info("pruned {}, but left what was added to it: {}", path.string(),
              join_some({alterations.added.begin(), alterations.added.end()}));
  }
  return true;
}

}  // namespace cairn
