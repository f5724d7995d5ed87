// A job is one start of a run. This is what it takes over from the jobs before it, and which checkpoints are its own.
#pragma once

#include "policy/current_line.h"

namespace cairn {

struct JobState {
  std::string id;
  RunRecord record;
  History history;
  /// The step that a crash would go back to. Nothing if no stream is one that a restart could go on from.
  std::optional<int64_t> resume_step;
  int64_t sequence = 0;  ///< its saves are numbered from here on
  std::string resumed_from;

  /// Whether this job saved the checkpoint, or goes on from the training that did.
  bool goes_on_from(const Summary& checkpoint) const;
  /// Whether it also lies where it was committed. One that a user has copied or renamed is the user's.
  bool may_prune(const Listed& checkpoint) const;
  /// Why a checkpoint that this job goes on from might be needed all the same. Empty if there is no such reason.
  std::string_view doubt_about(const Listed& checkpoint, const RunSite& site) const;
};

/// The history of a job on the record's branch that starts at `step`. `resumed` is the run's own checkpoint that it
/// goes on from, or null.
History history_of_new_job(const RunRecord& record, const Summary* resumed, int64_t step,
                           const std::vector<Listed>& listed, const RunSite& site);

/// The checkpoints in the streams that such a job does not go on from, and that nobody chose to abandon.
std::vector<Listed> strays(const RunRecord& record, const History& history, const std::vector<Listed>& listed,
                           const RunSite& site);

}  // namespace cairn
