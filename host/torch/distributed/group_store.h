#pragma once

#include <torch/csrc/distributed/c10d/HashStore.hpp>

#include "base/fail.h"
#include "cairn/ranks.h"

namespace cairn {

/// The store through which `ranks` connect a new group. A rank that is alone need not have one.
inline c10::intrusive_ptr<c10d::Store> store_for_a_group(const Ranks& ranks) {
  if (ranks.rank < 0 || ranks.rank >= ranks.world_size) {
    fail(Kind::usage, "rank {} is not within a world size of {}", ranks.rank, ranks.world_size);
  }
  if (ranks.store) return ranks.store;
  if (ranks.world_size > 1) {
    fail(Kind::usage, "{} ranks need a c10d store to find each other: set Ranks::store", ranks.world_size);
  }
  return c10::make_intrusive<c10d::HashStore>();
}

}  // namespace cairn
