// Which bytes of a rank's items a snapshot copies, and where to.
#pragma once

#include <atomic>

#include "base/thread_pool.h"
#include "cairn/config.h"
#include "save/constant_weights.h"
#include "save/moves.h"

namespace cairn {

/// The end of each item is staged. What comes before that is read live: from the tensors as the plugin asks.
struct StagingLayout {
  struct Place {
    int64_t first = 0;    ///< the first element that is staged
    uint64_t offset = 0;  ///< its place in the staging area

    bool operator==(const Place&) const = default;
  };

  std::vector<Place> places;  ///< for each item
  std::vector<ItemRange> staged;
  uint64_t size = 0;
  uint64_t live_bytes = 0;
  bool live_gathered = false;  ///< from other ranks
  bool live_changing = false;  ///< from tensors that cannot be read during the next step
};

/// What a stream's snapshots keep from save to save.
struct StagingArea {
  /// What the last snapshot has left in the pages that the next one may use.
  struct Leftovers {
    std::vector<StagingLayout::Place> places;
    ConstantWeights weights;
  };

  ~StagingArea() { stop_preparing(); }

  /// Has another thread allocate, pin and touch the pages, which takes many times as long as a copy into them. A
  /// failure is left for the snapshot to meet again. Call it only before the first snapshot.
  void prepare(uint64_t size, std::vector<std::shared_ptr<Device>> devices);
  /// Must come before the pages are used.
  void stop_preparing();

  PinnedPages pages;
  BounceBuffers bounce;
  Leftovers leftovers;
  bool has_warned_of_change = false;
  std::atomic<bool> is_preparing = false;
  std::future<void> prepared;
  ThreadPool overlap{1};
};

/// Stages at most `limit` bytes, or all for 0. It takes the last ones that the plugin will write, so that training
/// waits for as few as it can. A `sync` save stages only small gathered items.
StagingLayout lay_out_staging(const Plan& plan, const LiveTensors& tensors, SaveMode mode, uint64_t limit);

}  // namespace cairn
