#include "policy/job.h"

#include <algorithm>

namespace cairn {
namespace {

/// Exports that were saved after the checkpoint that a job resumes, oldest first.
std::vector<const Summary*> exports_ahead(const RunRecord& record, const History& history, const Summary* resumed,
                                          const std::vector<Listed>& listed, const RunSite& site) {
  std::vector<const Summary*> ahead;
  for (const Listed& one : listed) {
    if (!site.is_witness(one) || one.summary->lineage.id != record.lineage.id) continue;
    const Summary& summary = *one.summary;
    if (summary.complete || has_met(history, summary)) continue;
    if (resumed == nullptr || reaches(history_after(summary).ancestors, *resumed)) ahead.push_back(&summary);
  }
  return ahead;
}

/// A crash is the only cause if one job got furthest, and it would have gone back to this step, or to an earlier one
/// but for its local checkpoints. Otherwise checkpoints have been deleted or merged, or the run cannot be resumed, and
/// its exports may be all that is left.
bool were_undone_by_a_crash(const std::vector<const Summary*>& ahead, const RunRecord& record, int64_t step) {
  return !ahead.empty() && ahead.back()->resume_step.value_or(INT64_MAX) <= step &&
         !reaches(record.caught_up, *ahead.back()) &&
         std::ranges::all_of(ahead, [&](const Summary* other) { return accounts_for(*ahead.back(), *other); });
}

}  // namespace

bool JobState::goes_on_from(const Summary& checkpoint) const {
  return record.owns(checkpoint) && (checkpoint.job == id || follows(history, checkpoint));
}

bool JobState::may_prune(const Listed& checkpoint) const {
  return checkpoint.in_subfolder && checkpoint.in_place() && goes_on_from(*checkpoint.summary);
}

std::string_view JobState::doubt_about(const Listed& checkpoint, const RunSite& site) const {
  if (history.loaded_in_part.contains(checkpoint.summary->job_and_step())) {
    return "the run went on from only a part of it";
  }
  // A run folder that has been moved cannot be told from a copy whose original has been moved, and still needs it.
  if (site.streams_elsewhere.contains(checkpoint.stream()) && !checkpoint.summary->folder.is(site.folder)) {
    return "another run folder may have saved it, through a link or a `dir` of its own";
  }
  return {};
}

History history_of_new_job(const RunRecord& record, const Summary* resumed, int64_t step,
                           const std::vector<Listed>& listed, const RunSite& site) {
  History history = resumed == nullptr ? History() : history_after(*resumed, listed);
  extend(history.seen, record.history.seen);
  history.earlier_branches.insert(record.history.earlier_branches.begin(), record.history.earlier_branches.end());

  const std::vector<const Summary*> ahead = exports_ahead(record, history, resumed, listed, site);
  if (were_undone_by_a_crash(ahead, record, step)) {
    extend(history.undone, ahead.back()->history.undone);
    extend(history.undone, *ahead.back());
  }
  for (const Listed& one : listed) {
    if (site.is_witness(one) && !follows(history, *one.summary)) extend(history.seen, *one.summary);
  }
  return history;
}

std::vector<Listed> strays(const RunRecord& record, const History& history, const std::vector<Listed>& listed,
                           const RunSite& site) {
  std::vector<Listed> found;
  for (const Listed& one : listed) {
    if (!site.in_a_stream(one) || !site.is_witness(one) || follows(history, *one.summary)) continue;
    if (one.summary->lineage.id == record.lineage.id || !has_met(record.history, *one.summary)) found.push_back(one);
  }
  return found;
}

}  // namespace cairn
