// Which checkpoints on the hosts' own disks belong to a run's current history. A host may be away while the run falls
// back and goes on without it, so what it returns with can be of a history that has ended.
#pragma once

#include "policy/current_line.h"

namespace cairn {

/// A run that has local streams gives each job this many sequence numbers, above those of all jobs before it. So a
/// later job's checkpoints are the newer ones, even if it never saw those of the job before.
inline constexpr int64_t kSequencesPerJob = 1'000'000'000;

/// Whether it is of the record's branch, or that branch began from it or from something after it.
bool is_on_current_branch(const Summary& checkpoint, const RunRecord& record);

/// Those of the `local` checkpoints that a job may go on from: they agree with the newest durable one, and lead to the
/// newest that does. Both lists are oldest first, as the result is.
std::vector<Listed> local_line(const std::vector<Listed>& local, const std::vector<Listed>& durable,
                               const RunRecord& record, const RunSite& site);

}  // namespace cairn
