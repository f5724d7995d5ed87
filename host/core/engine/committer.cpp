#include "engine/committer.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/text.h"
#include "base/try_to.h"
#include "config/name_template.h"
#include "policy/retention.h"
#include "repository/listing.h"

namespace cairn {

Listed mark_damaged(Repository& repository, const Listed& checkpoint, const std::string& damage) {
  Listed marked = repository.mark(checkpoint, std::string(kDamagedMark));
  log::warning("skipping a damaged checkpoint, now {} {}: {}", marked.mark.empty() ? "set aside as" : "marked so at",
               marked.path.string(), damage);
  return marked;
}

void Committer::begin(JobState job) {
  job_ = std::move(job);
  job_.record.folder = repository_.site().folder;
  repository_.claim();
  repository_.refresh({});
  for (const Listed& one : repository_.list()) {
    if (one.summary) job_.sequence = std::max(job_.sequence, one.summary->sequence);
  }
  if (kept_files_ != nullptr) repository_.write_record(job_.record);
  rebuild_index();
  for (const Stream& stream : config_.streams) {
    set_latest_at_start(stream);
    set_best(stream);
  }
}

bool Committer::is_own(const Listed& checkpoint, const Stream& stream) const {
  return checkpoint.summary && checkpoint.summary->stream == stream.id && job_.may_prune(checkpoint);
}

std::set<int64_t> Committer::steps_of(const Stream& stream) const {
  std::set<int64_t> steps;
  for (const Listed& one : repository_.list()) {
    if (is_own(one, stream)) steps.insert(one.summary->progress.step);
  }
  return steps;
}

std::optional<Committer::LastFull> Committer::last_full(const Stream& stream, int64_t step) {
  try {
    refresh();
  } catch (const Error& error) {
    // Another stream may be unreadable. An outdated list does no harm here, since the base is checked as it is read.
    log::debug("{}", error.what());
  }
  std::map<std::string, uint64_t> deltas_of;  // by the base's content
  for (const Listed& one : repository_.list() | std::views::reverse) {
    if (!is_own(one, stream) || one.summary->progress.step >= step) continue;
    const std::optional<BaseReference>& base = one.summary->base;
    if (!base) return LastFull{one, deltas_of[one.summary->content]};
    deltas_of.try_emplace(base->hash, base->position);
  }
  return std::nullopt;
}

SaveStats Committer::commit(const Stream& stream, const Location& draft, Manifest& manifest, int64_t number,
                            bool is_scheduled) {
  if (kept_files_ != nullptr) kept_files_->write(repository_);
  enter_job(manifest, stream, number);
  std::string name = checkpoint_name(stream.name, manifest.progress);
  std::optional<Listed> replaced;
  for (;; name += "-step-" + std::to_string(manifest.progress.step)) {
    const Occupant occupant = repository_.look_up(stream.id, name);
    const NameDecision decision =
        decide_name(occupant, {manifest, is_scheduled, config_.overwrite}, job_, repository_.site());
    if (decision.action != NameDecision::Action::give_way) {
      replaced = make_way(occupant.listed, decision, manifest);
      break;
    }
    if (occupant.type != Occupant::Type::write_protected) continue;
    const Path& path = occupant.listed.path;
    warn_once_(path, fmt::format("{} is write-protected, so it stays where it is", path.string()));
  }
  const Listed committed = repository_.commit(draft, stream.id, name, manifest);
  replaced ? replace_in_index(*replaced, committed) : add_to_index(committed);
  job_.resume_step = manifest.resume_step;
  note_if_caught_up(manifest);
  repository_.set_alias(stream.id, "latest", committed.name());
  if (replaced && replaced->path != committed.path) remove_replaced(*replaced);

  SaveStats saved{.stream = stream.id, .step = manifest.progress.step, .path = committed.path, .bytes = manifest.bytes};
  if (stream.keep.best > 0 && !manifest.metrics.contains(stream.keep.metric)) {
    log::warning("{}/{} has no metric '{}', so it cannot be among the best", stream.id, manifest.name,
                 stream.keep.metric);
  }
  // The checkpoint is safe by now, so what fails here must not make its save look failed.
  try_to("prune", [&] { prune(stream, saved.pruned); });
  return saved;
}

void Committer::prune_all() {
  std::vector<Path> pruned;
  for (const Stream& stream : config_.streams) prune(stream, pruned);
}

void Committer::enter_job(Manifest& manifest, const Stream& stream, int64_t number) {
  manifest.run = job_.record.id;
  manifest.stream = stream.id;
  manifest.sequence = job_.sequence + number;
  manifest.lineage = job_.record.lineage;
  manifest.resumed_from = job_.resumed_from;
  manifest.job = job_.id;
  manifest.history = job_.history;
  manifest.folder = repository_.site().folder;
  manifest.resume_step = manifest.complete ? manifest.progress.step : job_.resume_step;
  manifest.models = stream.models;
}

/// Leaves nothing under the name but what the commit may replace, and gives that.
std::optional<Listed> Committer::make_way(const Listed& old, const NameDecision& decision, const Manifest& manifest) {
  if (decision.action == NameDecision::Action::set_aside) set_aside(old, decision.mark, decision.reason);
  if (decision.action != NameDecision::Action::replace) return std::nullopt;

  refresh({old});
  Listed successor = old;
  successor.summary = std::make_shared<Summary>(manifest);
  if (old.summary->content != content_hash(manifest.files) && (is_base(old) || is_base_of(old, successor))) {
    set_aside(old, "base", "the base of a delta");
    return std::nullopt;
  }
  const Condition condition = repository_.inspect(old);
  if (!condition.allows_removal()) {
    set_aside(old, "earlier", condition.is_changed ? "not as it had been saved" : "partly write-protected");
    return std::nullopt;
  }
  // Scores and samples describe the old weights, so they do not move in with the new.
  if (!condition.users_files.empty()) {
    const Path kept = repository_.move_out(old, condition.users_files);
    log::warning("{} is replaced, and what was added to it {}", old.path.string(),
                 kept == old.path ? "stays there" : "is now in " + kept.string());
  }
  return old;
}

void Committer::set_aside(const Listed& occupant, const std::string& mark, std::string_view reason) {
  if (mark == kDamagedMark) return replace_in_index(occupant, mark_damaged(repository_, occupant, occupant.damage));
  const Listed marked = repository_.mark(occupant, mark);
  log::warning("{} was {}, and is now {}", occupant.path.string(), reason,
               marked.path == occupant.path ? fmt::format("marked '{}'", mark) : marked.path.string());
  replace_in_index(occupant, marked);
}

/// Where the new checkpoint could not take the old one's name. A delta may know its base only by that name.
void Committer::remove_replaced(const Listed& old) {
  if (!is_base(old)) try_to("delete a replaced checkpoint", [&] { repository_.remove(old); });
  rebuild_index();
}

void Committer::note_if_caught_up(const Summary& committed) {
  if (!committed.complete) {
    has_exports_ahead_ = has_exports_ahead_ || committed.resume_step != committed.progress.step;
  } else if (std::exchange(has_exports_ahead_, false)) {
    extend(job_.record.caught_up, committed);
    try_to("update the run record", [&] { repository_.write_record(job_.record); });
  }
}

/// A job that goes on from none of a stream's checkpoints has nothing newer to offer until it saves. So `latest` then
/// stays with the newest on its branch.
void Committer::set_latest_at_start(const Stream& stream) {
  std::string newest_own;
  std::string newest_on_branch;
  for (const Listed& one : repository_.list()) {
    if (!one.in_place() || one.summary->stream != stream.id) continue;
    if (job_.may_prune(one)) newest_own = one.name();
    if (one.summary->lineage.id == job_.record.lineage.id) newest_on_branch = one.name();
  }
  repository_.set_alias(stream.id, "latest", newest_own.empty() ? newest_on_branch : newest_own);
}

void Committer::set_best(const Stream& stream) {
  if (stream.keep.best == 0) return;  // a link of that name is then the user's
  const std::vector<Listed>& checkpoints = unarchived_.at(stream.id);
  const std::vector<size_t> best = best_of(checkpoints, stream.keep);
  repository_.set_alias(stream.id, "best", best.empty() ? "" : checkpoints[best[0]].name());
}

/// The checkpoints whose being there is the reason that others may go: the best, the newest, and the successor of each
/// that is due. A stream may keep thousands, and then the newest few stand for the rest.
std::vector<Listed> Committer::relied_on(const Stream& stream) const {
  constexpr std::ptrdiff_t kMostNewest = 16;
  const std::vector<Listed>& checkpoints = unarchived_.at(stream.id);
  const std::vector<Retention> decisions = decide_retention(checkpoints, stream.keep);
  const bool is_any_due = std::ranges::count(decisions, Retention::prune) > 0;
  std::vector<Listed> relied(checkpoints.end() - std::min(is_any_due ? kMostNewest : 0, std::ssize(checkpoints)),
                             checkpoints.end());
  for (const size_t best : best_of(checkpoints, stream.keep)) relied.push_back(checkpoints[best]);
  for (size_t i = 0; i < checkpoints.size(); ++i) {
    if (decisions[i] != Retention::prune || is_base(checkpoints[i])) continue;
    if (const auto successor = successor_of(checkpoints, i)) relied.push_back(checkpoints[*successor]);
  }
  return relied;
}

void Committer::prune(const Stream& stream, std::vector<Path>& pruned) {
  if (keeps_all(stream.keep)) return;
  bool is_confirmed = false;
  // After a change, others are relied on. If those have changed too, pruning waits for the next save.
  try_to("prune", [&] { is_confirmed = !refresh(relied_on(stream)) || !refresh(relied_on(stream)); });
  set_best(stream);
  if (!is_confirmed) return;
  std::vector<Listed>& checkpoints = unarchived_.at(stream.id);
  const std::vector<Retention> decisions = decide_retention(checkpoints, stream.keep);
  // Newest first, so that a base is free to go once its last delta has gone.
  for (size_t i = checkpoints.size(); i-- > 0;) {
    bool is_settled = decisions[i] == Retention::archive;
    if (decisions[i] == Retention::prune && !is_base(checkpoints[i])) {
      try_to("prune", [&] { is_settled = remove_if_allowed(checkpoints[i]); });
      if (is_settled) pruned.push_back(checkpoints[i].path);
    }
    if (is_settled) checkpoints.erase(checkpoints.begin() + static_cast<std::ptrdiff_t>(i));
  }
}

/// Gives false for one that has to stay.
bool Committer::remove_if_allowed(const Listed& checkpoint) {
  const std::string path = checkpoint.path;
  if (const std::string_view doubt = job_.doubt_about(checkpoint, repository_.site()); !doubt.empty()) {
    warn_once_(path, fmt::format("{} is not pruned, since {}. Delete it when no run needs it.", path, doubt));
    return false;
  }
  const Condition condition = repository_.remove(checkpoint);
  if (condition.is_changed) warn_once_(path, fmt::format("{} is not as it had been saved, so it is not pruned", path));
  if (condition.is_write_protected) {
    warn_once_(
        path,
        fmt::format("{} is write-protected, or a folder in it is, or it has a mark, so it stays where it is", path));
  }
  if (!condition.allows_removal()) return false;
  if (!condition.users_files.empty()) {
    log::info("pruned {}, but left what was added to it: {}", path, join_some(condition.users_files));
  }
  bases_.remove_base_of(checkpoint);
  return true;
}

/// Gives whether others had changed anything.
bool Committer::refresh(const std::vector<Listed>& recheck) {
  const bool has_changed = repository_.refresh(recheck);
  if (has_changed) rebuild_index();
  return has_changed;
}

void Committer::rebuild_index() {
  bases_ = {};
  for (const Stream& stream : config_.streams) {
    if (!keeps_all(stream.keep)) unarchived_[stream.id].clear();
  }
  for (const Listed& one : repository_.list()) add_to_index(one);
}

void Committer::add_to_index(const Listed& checkpoint) {
  bases_.add_base_of(checkpoint);
  const auto stream = unarchived_.find(checkpoint.stream());
  if (stream != unarchived_.end() && job_.may_prune(checkpoint)) insert_listed(stream->second, checkpoint);
}

void Committer::replace_in_index(const Listed& old, const Listed& now) {
  // Without one of the job's own, a checkpoint that was archived may be among the last or the best again.
  if (!old.summary || job_.may_prune(old)) return rebuild_index();
  bases_.remove_base_of(old);
  add_to_index(now);
}

}  // namespace cairn
