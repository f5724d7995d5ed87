#pragma once

#include <vector>

#include "cairn/config.h"
#include "manifest/manifest.h"

namespace cairn {

/// Whether `newer` is good for all that `older` is. One with a NaN is not, nor is one with less of the state.
bool supersedes(const Summary& newer, const Summary& older);

// These take a stream's checkpoints oldest first, and give indices into them.

/// The best by `keep.metric`, best first. One that lacks the metric or is not finite is never among them.
std::vector<size_t> best_of(const std::vector<Summary>& checkpoints, const Keep& keep);

/// What `keep` does not keep. One that no newer one has caught up with and supersedes is always kept, and so the
/// newest is.
std::vector<size_t> to_prune(const std::vector<Summary>& checkpoints, const Keep& keep);

inline bool keeps_all(const Keep& keep) { return keep.last == 0 && keep.best == 0 && keep.every_steps == 0; }

}  // namespace cairn
