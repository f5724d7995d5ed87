#pragma once

#include <cstddef>
#include <cstdint>

namespace cairn::xxh3 {

/// The calls that loop over data, compiled for one instruction set.
struct Variant {
  uint64_t (*of)(const void* data, size_t count, uint64_t seed);
  void (*add)(void* state, const void* data, size_t count);
};

extern const Variant baseline;
/// Only x86 builds define these.
extern const Variant avx2;
extern const Variant avx512f;

}  // namespace cairn::xxh3
