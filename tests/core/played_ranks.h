// Thousands of ranks that take turns on one thread, and pass real messages.
#pragma once

#include <functional>

#include "group/group.h"

namespace cairn {

/// Runs `body`, which must not throw, for each rank. Gives the most bytes that one has sent and received together.
uint64_t play_ranks(int ranks, const std::function<void(Group&)>& body);

}  // namespace cairn
