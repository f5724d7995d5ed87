#include "operator/model.h"

#include <algorithm>

#include "base/fail.h"
#include "manifest/manifest.h"
#include "manifest/markers.h"
#include "store/file_system.h"

namespace cairn::test {

bool Model::leads_to(State earlier, State later) const {
  while (later.job > earlier.job) later = jobs_[later.job].start;
  return later.job == earlier.job && later.step >= earlier.step;
}

State Model::last_update(State state) const {
  while (state.job > 0 && state.step == jobs_[state.job].start.step) state = jobs_[state.job].start;
  return state;
}

std::set<int> Model::rollbacks_known_to(const Scan& folder) const {
  std::set<int> known{folder.record.empty() ? 0 : records_.at(folder.record)};
  for (const Found& one : folder.checkpoints) known.insert(jobs_[state_of(one).job].rollback);
  return known;
}

/// Several, if copies of the run were rolled back apart.
std::vector<int> Model::last_rollbacks(const Scan& folder) const {
  const std::set<int> known = rollbacks_known_to(folder);
  std::vector<int> last;
  for (const int one : known) {
    if (std::ranges::none_of(known, [&](int other) { return jobs_[other].past_rollbacks.contains(one); })) {
      last.push_back(one);
    }
  }
  return last;
}

Model::Outlook Model::outlook(const Scan& folder) const {
  const std::vector<int> rollbacks = last_rollbacks(folder);
  Outlook outlook{.may_refuse = rollbacks.size() > 1};
  for (const int rollback : rollbacks) {
    const State began{rollback, jobs_[rollback].start.step};
    std::set<State> wanted;
    bool has_abandoned = false;
    for (const Found& one : folder.checkpoints) {
      if (!is_complete(one)) continue;
      const State state = state_of(one);
      const auto is_behind = [&](State known) { return leads_to(state, known); };
      const bool is_abandoned = !is_behind(began) && std::ranges::any_of(jobs_[rollback].abandoned, is_behind);
      has_abandoned = has_abandoned || is_abandoned;
      if (!is_abandoned) wanted.insert(state);
    }
    // Jobs are numbered in order, so if one state comes after all the others, it is the greatest.
    const State newest = wanted.empty() ? State() : *wanted.rbegin();
    const bool is_one_history = std::ranges::all_of(wanted, [&](State state) { return leads_to(state, newest); }) &&
                                (jobs_[newest.job].rollback == rollback || leads_to(newest, began));
    if (is_one_history && (!wanted.empty() || !has_abandoned)) {
      outlook.starts.insert(newest);
    } else {
      outlook.may_refuse = true;
    }
  }
  return outlook;
}

int Model::begin_job(const Scan& before, int home, State start, bool rolled_back, bool resumable) {
  Job job{.start = start, .home = home, .resumable = resumable, .record_at_start = before.record};
  for (const Found& one : before.checkpoints) job.met.insert(state_of(one));
  if (rolled_back) {
    job.rollback = last_job() + 1;
    job.abandoned = job.met;
    for (const int earlier : rollbacks_known_to(before)) {
      job.past_rollbacks.insert(earlier);
      job.past_rollbacks.insert(jobs_[earlier].past_rollbacks.begin(), jobs_[earlier].past_rollbacks.end());
      job.abandoned.insert(jobs_[earlier].abandoned.begin(), jobs_[earlier].abandoned.end());
    }
  } else {
    // Of rollbacks that do not know of each other, it goes on with the one that leads to where it starts.
    const std::vector<int> last = last_rollbacks(before);
    const int recorded = before.record.empty() ? 0 : records_.at(before.record);
    job.rollback = last.size() == 1 ? last[0] : std::max(jobs_[start.job].rollback, recorded);
  }
  jobs_.push_back(std::move(job));
  return last_job();
}

void Model::end_job(const Scan& after, bool finished) {
  if (finished) jobs_.back().record_at_finish = after.record;
  records_.try_emplace(after.record, jobs_.back().rollback);
  for (const Found& one : after.checkpoints) {
    if (saves_.contains(one.manifest)) continue;
    const Summary summary = read_summary(FileSystem::local(), one.path);
    saves_[one.manifest] = {{last_job(), summary.progress.step}, summary.complete, summary.name};
  }
}

/// Whether it lay in the job's folder, or in that of a job whose checkpoints did, and so on.
bool Model::has_heard_of(int job, State state) const {
  std::set<int> tellers{job};
  for (; job > 0; --job) {
    if (!tellers.contains(job)) continue;
    for (const State met : jobs_[job].met) {
      if (leads_to(state, met)) return true;
      tellers.insert(met.job);
    }
  }
  return false;
}

/// An export, from a job that could be resumed, that lay ahead of where a job on the way to `now` started.
bool Model::was_undone_by_a_crash(const Save& save, State now) const {
  if (save.complete || !jobs_[save.state.job].resumable) return false;
  for (int job = now.job; job > 0; job = jobs_[job].start.job) {
    const bool is_ahead = leads_to(jobs_[job].start, save.state) && has_heard_of(job, save.state);
    const bool knew_it_had_finished = jobs_[job].record_at_start == jobs_[save.state.job].record_at_finish;
    if (is_ahead && jobs_[job].rollback != job && !knew_it_had_finished) return true;
  }
  return false;
}

std::string Model::why_it_should_stay(const Found& gone, const Scan& after, const Config& config) const {
  const Save& save = saves_.at(gone.manifest);
  const Path link = gone.path.parent_path();
  const auto stream = std::ranges::find(config.streams, link.filename().string(), &Stream::id);
  if (stream == config.streams.end()) return "its stream is not configured";
  if (is_symlink(link) && jobs_[save.state.job].home != jobs_.back().home) return "another run folder saved it";

  int64_t newer = 0;
  bool is_superseded = false;
  bool is_saved_again = false;
  for (const Found& one : after.checkpoints) {
    const Save& other = saves_.at(one.manifest);
    if (one.stream != gone.stream) continue;
    if (other.state > save.state) ++newer;
    const bool follows = leads_to(save.state, other.state) || was_undone_by_a_crash(save, other.state);
    if (!follows || other.state.step < save.state.step || (save.complete && !other.complete)) continue;
    is_superseded = true;
    is_saved_again = is_saved_again || other.state.step == save.state.step;
  }
  if (!is_superseded) return "nothing that is left supersedes it";
  const bool is_kept = stream->keep.last == 0 || newer < stream->keep.last;
  return is_kept && !is_saved_again ? "`keep` keeps it" : "";
}

void Model::check_kept(const Scan& before, const Scan& after, const Config& config) const {
  for (const Found& one : before.checkpoints) {
    const std::string name = one.path.filename();
    const bool is_pinned = name.starts_with(kMine) || (one.is_protected && name == saves_.at(one.manifest).name);
    const auto is_it = [&](const Found& other) {
      return other.manifest == one.manifest && (is_pinned ? other.path == one.path : other.stream == one.stream);
    };
    if (std::ranges::any_of(after.checkpoints, is_it)) continue;
    // Its replacement was committed, by a job that died before it had finished deleting it.
    if (name.starts_with('.') && !one.is_protected) continue;
    const std::string reason = is_pinned ? "the operator had protected it" : why_it_should_stay(one, after, config);
    if (!reason.empty()) fail(Kind::failed, "{} is gone, though {}", one.path.string(), reason);
  }
  for (const std::string& file : before.own_files) {
    if (!after.own_files.contains(file)) fail(Kind::failed, "the operator's file '{}' is gone", file);
  }
}

void Model::check_pruned(const Scan& after, const Config& config) const {
  for (const Stream& stream : config.streams) {
    const Path folder = Path(config.dir) / stream.id;
    const Path latest = read_alias(FileSystem::local(), folder / "latest").value_or(folder / "latest");
    if (latest.filename() == "latest" && !is_symlink(latest)) fail(Kind::failed, "{} is no link", latest.string());
    const Save& newest = saves_.at(read_text(FileSystem::local(), latest / "cairn.json", kBlockSize));
    // A job that has no step left to train need not save.
    if (stream.keep.last == 0 || newest.state.job != last_job()) continue;
    const auto is_prunable = [&](const Found& one) {
      const Save& save = saves_.at(one.manifest);
      const bool is_anothers = is_symlink(folder) && jobs_[save.state.job].home != jobs_.back().home;
      return one.path == folder / save.name && !one.is_protected && !is_anothers &&
             leads_to(save.state, newest.state) && (newest.complete || !save.complete);
    };
    const int64_t kept = std::ranges::count_if(after.checkpoints, is_prunable);
    if (kept > stream.keep.last) fail(Kind::failed, "{} has kept {} checkpoints of its history", folder.string(), kept);
  }
}

}  // namespace cairn::test
