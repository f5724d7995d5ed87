#pragma once

#include <functional>

#include "group/group.h"

namespace cairn {

using Exchange = std::function<void(std::span<const Group::Transfer> sends, std::span<const Group::Transfer> receives)>;

/// Group::sum for a few words, by recursive doubling. It takes about log2(size) exchanges, where a ring takes two
/// for every rank.
void sum_by_doubling(int rank, int size, std::span<uint64_t> words, const Exchange& exchange);

}  // namespace cairn
