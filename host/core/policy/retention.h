// What a stream keeps. The functions take the stream's own checkpoints, oldest first.
#pragma once

#include <optional>
#include <vector>

#include "cairn/config.h"
#include "manifest/listed.h"

namespace cairn {

/// Whether `newer` is good for all that `older` is. One with a NaN is not, nor is one with less of the state.
bool supersedes(const Summary& newer, const Summary& older);

inline bool keeps_all(const Keep& keep) { return keep.last == 0 && keep.best == 0 && keep.every_steps == 0; }

/// The indices of the best by `keep.metric`, best first. One that lacks the metric or is not finite is never among
/// them.
std::vector<size_t> best_of(const std::vector<Listed>& checkpoints, const Keep& keep);

/// The index of the oldest checkpoint that is newer than `checkpoints[older]`, has caught up with it and supersedes it.
std::optional<size_t> successor_of(const std::vector<Listed>& checkpoints, size_t older);

enum class Retention : uint8_t {
  keep,     ///< for now
  archive,  ///< for good. It has no bearing on any other checkpoint, so later calls may leave it out.
  prune
};

/// What becomes of each. One that has no successor is always kept, and so the newest is.
std::vector<Retention> decide_retention(const std::vector<Listed>& checkpoints, const Keep& keep);

}  // namespace cairn
