// Losing hosts at each point of a story. Like the other sweeps, it throws at the first broken guarantee.
#pragma once

#include "faults/host_stories.h"

namespace cairn::test {

/// Stops the job before each call that changes a disk, and at the end, and wipes each set of `count` hosts. The others
/// keep what they had, or else only what they had synced. A job on hosts in another order or number must then resume
/// what was promised, with no rank looking at another host's disk, and leave it with all of its copies.
///
/// Until the story's end, the hosts that it has lost already are among the `count`.
void sweep_host_loss(const HostStory& story, int count);

}  // namespace cairn::test
