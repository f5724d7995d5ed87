// Keeps frozen tensors in files of their own. The bytes of those files then stay the same from one save to the next,
// and the host can share them between checkpoints.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "shards/balance.h"
#include "shards/shards.h"

namespace cairn::plugin {

/// As `balance`, where each job writes the tensor at the same position in `tensors`. Who writes a frozen tensor
/// depends on the other frozen tensors of its file stem alone, and few such bytes go to few ranks.
std::vector<uint32_t> balance_frozen_apart(const Catalog& catalog, std::span<const uint64_t> tensors,
                                           std::span<const WriteJob> jobs);

/// Removes the frozen ones from the items that a rank has for one file stem, and returns them. If they are too small
/// for the host to share their file, they stay with the others.
std::vector<Item> take_frozen(const Catalog& catalog, std::vector<Item>& items);

}  // namespace cairn::plugin
