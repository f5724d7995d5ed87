#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cairn/plugin.h"

namespace cairn::plugin {

/// Something that any one of several ranks could write.
struct WriteJob {
  uint64_t bytes = 0;
  cairn_ranks candidates{};  ///< sets with one id must be the same set; an empty one stands for rank 0
};

/// Chooses a rank for each job: largest first, each to its candidate with the fewest bytes so far. Every
/// rank computes the same answer. Each set of candidates is scanned once, however many jobs name it.
std::vector<uint32_t> balance(std::span<const WriteJob> jobs);

}  // namespace cairn::plugin
