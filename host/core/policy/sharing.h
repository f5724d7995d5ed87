// Which checkpoint a new one may share its unchanged files with. One damaged byte must not take a checkpoint and its
// fallback together, so those two never hold the same copy of a file.
#pragma once

#include <optional>
#include <vector>

#include "cairn/config.h"
#include "manifest/listed.h"

namespace cairn {

/// A copy is shared this often at most, so that no one copy serves a whole archive.
inline constexpr size_t kMostShares = 32;
/// Every second save shares a copy, so none that is further back than this holds one that is still shared.
inline constexpr size_t kSharingHorizon = 2 * (kMostShares + 1);

struct SharingChoice {
  std::optional<size_t> source;
  /// Those that come directly before the new checkpoint, or may do so after some later pruning, newest first. A copy
  /// that any of them holds is not shared.
  std::vector<size_t> fallbacks;
};

/// For a save of `step`. `saved` has the job's latest saves in the stream, oldest first, even those that are pruned.
SharingChoice choose_sharing(const std::vector<Listed>& saved, const Keep& keep, int64_t step);

}  // namespace cairn
