#include "engine/committer.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "checkpoint/base.h"
#include "config/name_template.h"
#include "manifest/verify.h"
#include "policy/retention.h"
#include "repository/folder/commit.h"
#include "repository/folder/stream_links.h"
#include "repository/folder/users_files.h"

namespace cairn {

Committer::Committer(FileSystem& store, const Config& config, RunFolder& folder)
    : store_(store), config_(config), folder_(folder), job_(unique_token()) {}

void Committer::begin(Outset outset) {
  outset_ = std::move(outset);
  outset_.record.folder = folder_.site().folder;
  resume_step_ = outset_.resume_step;
  sequence_ = outset_.sequence;
  folder_.lock().claim();
  const std::vector<Listed> listed = folder_.list();
  for (const Listed& one : listed) sequence_ = std::max(sequence_, one.summary ? one.summary->sequence : 0);
  write_run_record(store_, folder_.path(), outset_.record);
  for (const Stream& stream : config_.streams) {
    const std::vector<Summary> own = own_checkpoints(stream);
    point_latest_at_start(stream, own, listed);
    point_best(stream, own);
  }
}

/// A job that goes on from none of a stream's checkpoints has nothing newer to offer until it saves.
void Committer::point_latest_at_start(const Stream& stream, const std::vector<Summary>& own,
                                      const std::vector<Listed>& listed) {
  std::string name = own.empty() ? "" : own.back().name;
  for (const Listed& one : listed) {
    const bool is_on_branch = one.in_place() && one.summary->lineage.id == outset_.record.lineage.id;
    if (own.empty() && is_on_branch && one.stream() == stream.id) name = one.summary->name;
  }
  point_link(store_, folder_.path() / stream.id / "latest", name);
}

bool Committer::is_followed(const Summary& checkpoint) const {
  return outset_.record.owns(checkpoint) && (checkpoint.job == job_ || follows(outset_.history, checkpoint));
}

std::vector<Summary> Committer::own_checkpoints(const Stream& stream) const {
  std::vector<Summary> own;
  for (const Listed& one : list_stream(store_, folder_.path() / stream.id)) {
    // One that a user has copied or renamed is the user's.
    if (one.in_place() && is_followed(*one.summary)) own.push_back(*one.summary);
  }
  return own;
}

std::set<int64_t> Committer::steps_of(const Stream& stream) const {
  std::set<int64_t> steps;
  for (const Summary& one : own_checkpoints(stream)) steps.insert(one.progress.step);
  return steps;
}

std::optional<Committer::LastFull> Committer::last_full(const Stream& stream, int64_t step) const {
  std::optional<LastFull> last;
  std::string content;
  for (const Summary& one : own_checkpoints(stream)) {
    if (one.progress.step >= step) continue;
    if (!one.base) {
      last = {folder_.path() / stream.id / one.name};
      content = one.content;
    } else if (last && one.base->hash == content) {
      last->deltas = one.base->position;
    }
  }
  return last;
}

bool Committer::is_needed(const Listed& checkpoint, const std::vector<Listed>& others) const {
  return pinned_.contains(store_.resolve(checkpoint.path)) ||
         std::ranges::any_of(others, [&](const Listed& other) { return is_base_of(store_, checkpoint, other); });
}

/// Why a checkpoint in this job's history may not be superseded all the same, or nothing.
std::string_view Committer::doubt_about(const Listed& checkpoint) const {
  if (outset_.history.loaded_in_part.contains(checkpoint.summary->job_and_step())) {
    return "the run went on from only a part of it";
  }
  // A run folder that has been moved cannot be told from a copy whose original has been moved, and still needs it.
  if (folder_.is_elsewhere(checkpoint.stream()) && !checkpoint.summary->folder.is(folder_.site().folder)) {
    return "another run folder may have saved it, through a link of its own";
  }
  return {};
}

Committer::Committed Committer::commit_save(const Stream& stream, const Path& staging, Manifest& manifest,
                                            bool scheduled) {
  folder_.lock().check_claim();
  manifest.run = outset_.record.id;
  manifest.stream = stream.id;
  manifest.sequence = ++sequence_;
  manifest.lineage = outset_.record.lineage;
  manifest.resumed_from = outset_.resumed_from;
  manifest.job = job_;
  manifest.history = outset_.history;
  manifest.folder = folder_.site().folder;
  manifest.resume_step = manifest.complete ? manifest.progress.step : resume_step_;
  manifest.models = stream.models;
  Committed committed{folder_.path() / stream.id / checkpoint_name(stream.name, manifest.progress)};
  while (!clear_name(committed.path, manifest, scheduled)) {
    committed.path += "-step-" + std::to_string(manifest.progress.step);
  }
  commit(store_, staging, manifest, committed.path);
  resume_step_ = manifest.resume_step;
  note_if_caught_up(manifest);
  point_link(store_, folder_.path() / stream.id / "latest", manifest.name);
  // The checkpoint is safe by now, so what fails here must not make its save look failed.
  try_to("prune", [&] { prune(stream, manifest, committed.pruned); });
  return committed;
}

void Committer::note_if_caught_up(const Summary& committed) {
  if (!committed.complete) {
    has_exports_ahead_ = has_exports_ahead_ || committed.resume_step != committed.progress.step;
  } else if (std::exchange(has_exports_ahead_, false)) {
    extend(outset_.record.caught_up, committed);
    try_to("update the run record", [&] { write_run_record(store_, folder_.path(), outset_.record); });
  }
}

/// Leaves nothing at `path` but what the commit may replace, or else gives false.
bool Committer::clear_name(const Path& path, const Manifest& manifest, bool scheduled) {
  const Store::Status status = store_.status(path, Store::Links::keep);
  if (status.type == Store::Type::none) return true;
  if (status.read_only) {
    folder_.warn_once(path, fmt::format("{} is write-protected, so it stays where it is", path.string()));
    return false;
  }
  if (status.type == Store::Type::link || !is_checkpoint(store_, path)) {
    move_away(path, "moved", "in the way of a checkpoint");
    return true;
  }
  Listed old{path};
  try {
    read_twice_if_damaged([&] { old.summary = read_summary(store_, path); });
  } catch (const Error& error) {
    if (error.kind() != Kind::damaged) throw;
    folder_.set_aside_damaged(path, error.what());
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

void Committer::prepare_to_replace(const Listed& old, const Manifest& manifest) {
  std::vector<Listed> others = folder_.list();
  others.push_back({old.path, manifest});
  if (old.summary->content != content_hash(manifest.files) && is_needed(old, others)) {
    return move_away(old.path, "base", "the base of a delta");
  }
  const std::vector<std::string> added = find_users_files(store_, old.path);
  if (is_write_protected(store_, old.path, added)) return move_away(old.path, "earlier", "partly write-protected");
  // Scores and samples describe the old weights, so they do not move in with the new.
  if (added.empty()) return;
  log::warning("{} is replaced, and what was added to it is now in {}", old.path.string(),
               move_beside(store_, old.path, added).string());
}

void Committer::move_away(const Path& path, const std::string& suffix, std::string_view what) {
  log::warning("{} was {}, and is now {}", path.string(), what, set_aside(store_, path, suffix).string());
}

void Committer::point_best(const Stream& stream, const std::vector<Summary>& own) {
  if (stream.keep.best == 0) return;  // a link of that name is then the user's
  const std::vector<size_t> best = best_of(own, stream.keep);
  point_link(store_, folder_.path() / stream.id / "best", best.empty() ? "" : own[best[0]].name);
}

void Committer::prune(const Stream& stream, const Summary& newest, std::vector<Path>& pruned) {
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
  std::vector<Listed> remaining = folder_.list();
  for (const size_t index : doomed | std::views::reverse) {
    const Listed checkpoint{folder_.path() / stream.id / own[index].name, own[index]};
    if (is_needed(checkpoint, remaining)) continue;
    try_to("prune", [&] {
      if (!prune_if_allowed(checkpoint)) return;
      pruned.push_back(checkpoint.path);
      std::erase_if(remaining, [&](const Listed& other) { return other.path == checkpoint.path; });
    });
  }
}

/// Gives false for one that has to stay.
bool Committer::prune_if_allowed(const Listed& checkpoint) {
  const Path& path = checkpoint.path;
  if (const std::string_view doubt = doubt_about(checkpoint); !doubt.empty()) {
    folder_.warn_once(path,
                      fmt::format("{} is not pruned, since {}. Delete it when no run needs it.", path.string(), doubt));
    return false;
  }
  // One that it had replaced, and that could not be deleted then, must not come back in its place.
  recover_replacement(store_, path);
  const std::vector<std::string> added = find_users_files(store_, path);
  if (is_write_protected(store_, path, added)) {
    folder_.warn_once(
        path, fmt::format("{} is write-protected, or a folder in it is, so it stays where it is", path.string()));
    return false;
  }
  if (added.empty()) {
    discard(store_, path);
    return true;
  }
  const Path kept = move_beside(store_, path, added);
  discard(store_, path);
  store_.rename(kept, path);
  log::info("pruned {}, but left what was added to it: {}", path.string(), join_some(added));
  return true;
}

}  // namespace cairn
