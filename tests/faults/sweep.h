// Acting out a story again and again, with a fault at each of its calls in turn. A sweep throws at the first
// broken guarantee, and says at which call.
#pragma once

#include "faults/story.h"

namespace cairn::test {

/// Fails each rank's Nth call, for every N: once, botched, with the disk full from then on, and with it dead.
/// Every rank must get the same error or none, no promise may break even if the power then goes, and a
/// restart must work.
void sweep_io(const Story& story);

struct PowerLoss {
  int seeds = 2;  ///< power cuts by chance at each call, besides one that drops everything and a mere kill
  /// Syncs that the disk only pretends to make. It is told the path of the change before the sync too.
  std::function<bool(const Call& sync, const Path& changed)> ignores;
};

/// Cuts the power before each call that changes the disk, and at the end. No promise may break, and a restart must
/// work.
void sweep_power_loss(const Story& story, const PowerLoss& loss = {});
/// Kills the job at each such call, and then cuts the power at each of the restart's.
void sweep_kill_then_power_loss(const Story& story, const PowerLoss& loss = {});

struct Moment {
  std::string name;
  Disk disk;
  Promises promises;
};

/// Acts once, and gives the disk before one in `stride` of the calls that change it, and at the end.
std::vector<Moment> moments_of(const Story::Act& act, const Disk& disk, const Promises& promises, const PowerLoss& loss,
                               int stride);

/// Throws what `check` does, with the context before it.
void explain(const std::string& context, const std::function<void()>& check);

/// Trying every fault takes minutes, so only one in `usual` is tried, or one in CAIRN_SWEEP_STRIDE if that is set.
int stride_or(int usual);

/// Adds to the counts that the program prints as it ends.
void tally(const std::string& fault);

}  // namespace cairn::test
