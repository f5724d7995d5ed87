#pragma once

#include <functional>

#include "save/plan.h"

namespace cairn {

/// Moves the elements that items need from other ranks, a few MiB at a time. `pack` writes a move's
/// elements to a buffer, and `destination` says where they belong on arrival. Collective.
void gather_items(Group& group, const Plan& plan, const std::function<void(const Plan::Move&, std::byte*)>& pack,
                  const std::function<std::byte*(const Plan::Move&)>& destination);

}  // namespace cairn
