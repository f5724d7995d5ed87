// Which bytes of a rank's items a snapshot copies, and where to.
#pragma once

#include "base/thread_pool.h"
#include "cairn/config.h"
#include "save/live_tensors.h"
#include "save/moves.h"

namespace cairn {

/// What a stream's snapshots keep from save to save.
struct StagingArea {
  PinnedPages pages;
  BounceBuffers bounce;
  ThreadPool overlap{1};
};

/// The end of each item is staged. What comes before that is read live: from the tensors as the plugin asks.
struct StagingLayout {
  struct Place {
    int64_t first = 0;    ///< the first element that is staged
    uint64_t offset = 0;  ///< its place in the staging area
  };

  std::vector<Place> places;  ///< for each item
  std::vector<ItemRange> staged;
  uint64_t size = 0;
  uint64_t live_bytes = 0;
  bool live_gathered = false;  ///< from other ranks
  bool live_changing = false;  ///< from tensors that cannot be read during the next step
};

/// Stages at most `limit` bytes, or all for 0. It takes the last ones that the plugin will write, so that training
/// waits for as few as it can. A `sync` save stages only small gathered items.
StagingLayout lay_out_staging(const Plan& plan, const LiveTensors& tensors, SaveMode mode, uint64_t limit);

}  // namespace cairn
