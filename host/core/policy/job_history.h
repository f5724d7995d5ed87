// What a starting job takes over from the jobs before it.
#pragma once

#include "policy/current_line.h"

namespace cairn {

/// The history of a job on the record's branch that starts at `step`. `resumed` is the run's own checkpoint that it
/// goes on from, or null.
History history_of_new_job(const RunRecord& record, const Summary* resumed, int64_t step,
                           const std::vector<Listed>& listed, const RunSite& site);

/// The checkpoints in the streams that such a job does not go on from, and that nobody chose to abandon.
std::vector<Listed> strays(const RunRecord& record, const History& history, const std::vector<Listed>& listed,
                           const RunSite& site);

}  // namespace cairn
