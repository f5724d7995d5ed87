// Which checkpoints a checkpoint follows from. Steps and sequence numbers cannot tell, since two copies of a run
// count alike. So each job has an id, and passes on to its checkpoints what it knows of the jobs before it.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "base/json.h"

namespace cairn {

/// Job ids, each with a step. Stands for everything that those jobs saved up to those steps.
using JobSteps = std::map<std::string, int64_t>;

/// Adds `more` to `all`.
void extend(JobSteps& all, const JobSteps& more);

struct History {
  JobSteps ancestors;  ///< the training that led here
  JobSteps undone;     ///< training that a crash undid and that was done again, so its exports are superseded
  JobSteps seen;       ///< whatever else the run folder held when a job started
  std::set<std::string> earlier_branches;  ///< the ids of the branches that this one was opened after
  /// Ancestors, as JOB@STEP, that did not all fit the job that resumed them. Nothing later supersedes those.
  std::set<std::string> loaded_in_part;
  /// Checkpoints from 1.0, by their content, that `ancestors` reaches though they are of another copy of the run.
  std::set<std::string> not_ancestors;
};

JobSteps job_steps_from_json(const Json& json);
Json history_to_json(const History& history);
History history_from_json(const Json& json);

}  // namespace cairn
