#pragma once

#include "cairn/ranks.h"

namespace cairn {

/// A part of `ranks.store` that no earlier processes have used. Collective.
///
/// torchrun keeps its store when it restarts the ranks, with whatever the dead ones left half done in it.
/// Its count of restarts cannot tell the attempts apart, since each machine has its own.
c10::intrusive_ptr<c10d::Store> store_of_this_attempt(const Ranks& ranks, double timeout);

}  // namespace cairn
