// xxHash's XXH3, of 64 bits, with the widest vectors that the CPU has. Packaged builds of xxHash stop at SSE2.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cairn {

class Xxh3 {
 public:
  static uint64_t of(const void* data, size_t count, uint64_t seed = 0);

  Xxh3();
  void add(const void* data, size_t count);
  uint64_t value() const;

 private:
  alignas(64) unsigned char state_[640];  // xxHash's, whose inline form is slow to compile
};

}  // namespace cairn
