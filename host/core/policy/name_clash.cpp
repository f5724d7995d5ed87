#include "policy/name_clash.h"

#include "policy/retention.h"

namespace cairn {

NameDecision decide_name(const Occupant& occupant, const NewSave& save, const JobState& job, const RunSite& site) {
  using enum NameDecision::Action;
  if (occupant.type == Occupant::Type::nothing) return {take};
  if (occupant.type == Occupant::Type::write_protected) return {give_way};
  if (occupant.type == Occupant::Type::other) return {set_aside, "moved", "in the way of a checkpoint"};
  const Listed& old = occupant.listed;
  if (!old.summary) return {set_aside, std::string(kDamagedMark), "damaged"};

  const Summary& there = *old.summary;
  if (!job.record.owns(there)) {
    return save.may_overwrite ? NameDecision{replace} : NameDecision{set_aside, "other-run", "another run's"};
  }
  if (!job.goes_on_from(there) && there.lineage.branch != job.record.lineage.branch) {
    return {set_aside, "branch-" + std::to_string(there.lineage.branch), "on an abandoned branch"};
  }
  if (!supersedes(save.summary, there)) return {give_way};
  if (!job.goes_on_from(there) || !job.doubt_about(old, site).empty()) {
    return {set_aside, "earlier", "saved by an earlier job, and may not be superseded"};
  }
  // A scheduled save does again what a crash undid, though its episodes may end at other steps.
  const bool is_redone = save.is_scheduled && there.job != job.id && !reaches(job.history.ancestors, there);
  const bool is_same_save = there.progress.step == save.summary.progress.step || is_redone;
  return {old.in_place() && is_same_save ? replace : give_way};
}

}  // namespace cairn
