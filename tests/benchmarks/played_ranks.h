// Thousands of ranks that take turns on one thread, and pass real messages.
#pragma once

#include <functional>

#include "group/group.h"

namespace cairn {

/// Runs `body`, which must not throw, for each rank. Gives the bytes that each has sent.
std::vector<uint64_t> play_ranks(int ranks, const std::function<void(Group&)>& body);

}  // namespace cairn
