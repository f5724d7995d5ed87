// Finding out before any data is written that a checkpoint would be past the limits of what a load accepts.
#pragma once

#include "group/group.h"
#include "save/plan.h"
#include "state/local_state.h"

namespace cairn {

/// Throws a usage error with the remedy, unless a manifest has room for this catalog and its checksums, these values
/// and so many files.
void check_manifest_size(const Catalog& stored, const Values& values, uint64_t files);

/// The same for the saves of a plan, and for each rank's values and rank 0's attachments. Collective.
void check_size_limits(Group& group, const Plan& plan, const LocalState& state, bool resumable,
                       const std::vector<Attachment>& attachments);

}  // namespace cairn
