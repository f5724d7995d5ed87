#pragma once

#include <functional>

#include "group/group.h"

namespace cairn {

using Exchange = std::function<void(std::span<const Group::Transfer> sends, std::span<const Group::Transfer> receives)>;

/// Group::sum for a few words, by recursive doubling. It takes about log2(size) exchanges, where a ring takes two
/// for every rank.
void sum_by_doubling(int rank, int size, std::span<uint64_t> words, const Exchange& exchange);

/// Group::broadcast along a binomial tree: the number of ranks that have the bytes doubles with each exchange.
void broadcast_by_doubling(int rank, int size, std::span<std::byte> bytes, int root, const Exchange& exchange);

}  // namespace cairn
