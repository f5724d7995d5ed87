#pragma once

#include <functional>

#include "save/moves.h"

namespace cairn {

/// Writes a move's elements to a buffer.
using Pack = std::function<void(const Plan::Move&, std::byte*)>;

/// Where the elements of a move belong, given the index of the range that it is in.
using FindDestination = std::function<std::byte*(size_t range, const Plan::Move&)>;

/// Moves what the `wanted` ranges need from other ranks, a few MiB at a time. `pack` must not throw, since the
/// ranks would fall out of step. Collective among the ranks that the plan's routes join.
void gather_items(Group& group, const Plan& plan, std::span<const ItemRange> wanted, const Pack& pack,
                  const FindDestination& destination);

}  // namespace cairn
