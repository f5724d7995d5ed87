// Where a job starts, by `[resume]` and what the run folder holds. Where going on could lose a run's progress, these
// functions throw, with what the user can do about it.
#pragma once

#include "policy/job.h"

namespace cairn {

/// All that the choice depends on.
struct StartFacts {
  const Config& config;
  const RunSite& site;
  const std::vector<Listed>& listed;
  std::set<std::string> non_resumable_streams;  ///< those that do not hold the complete state
  Lineage named;                                ///< has only the origin that `resume.from` names, if it names one
};

/// Which run and branch the job belongs to.
struct Course {
  RunRecord record;
  bool continues = false;         ///< along the record's branch. Otherwise the job opens a new one.
  bool began_from_named = false;  ///< that branch began with this very `resume.from`
};

/// `stored` is the folder's run record, and `fresh` the record to use if the folder holds no run.
Course choose_course(const StartFacts& facts, const std::optional<RunRecord>& stored, RunRecord fresh);

/// What the job loads.
struct Source {
  enum class Type : uint8_t {
    nothing,          ///< it starts at step 0
    named,            ///< what `resume.from` names
    newest,           ///< `checkpoint`. If that proves damaged, mark it and choose again.
    origin_in_run,    ///< `checkpoint`, from which the branch began
    origin_elsewhere  ///< the folder from which the branch began, which the record names
  };

  Type type = Type::nothing;
  Listed checkpoint;
};

Source choose_source(const StartFacts& facts, const Course& course);

/// Throws if a job that starts at `step` could come to need the name of another run's checkpoint.
void refuse_clash_with_other_run(const StartFacts& facts, const RunRecord& record, int64_t step);

/// The checkpoints that are left behind when the record changes from `before` to `after`, a new branch.
std::vector<Listed> abandoned_by(const StartFacts& facts, const RunRecord& before, const RunRecord& after);

}  // namespace cairn
