// Replicas each read a share of what they have in common, and pass it on to the others.
#pragma once

#include "checkpoint/checkpoint.h"
#include "load/replicas.h"

namespace cairn {

/// Fills the tensors of this rank's teams, but not those that it reads alone. A failure on any rank is thrown on all,
/// as by run_on_all_ranks. Collective, also for a rank that is in no team.
void relay_reads(Group& group, double timeout, Checkpoint& checkpoint, const std::vector<LocalTensor>& targets,
                 const Division& division, const RelaySettings& settings);

}  // namespace cairn
