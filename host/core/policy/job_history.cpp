#include "policy/job_history.h"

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

/// A crash is the only cause if one job got furthest, and it would have gone back to this very step. Otherwise
/// checkpoints have been deleted or merged, or the run cannot be resumed, and its exports may be all that is left.
bool were_undone_by_a_crash(const std::vector<const Summary*>& ahead, const RunRecord& record, int64_t step) {
  return !ahead.empty() && ahead.back()->resume_step == step && !reaches(record.caught_up, *ahead.back()) &&
         std::ranges::all_of(ahead, [&](const Summary* other) { return accounts_for(*ahead.back(), *other); });
}

}  // namespace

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
