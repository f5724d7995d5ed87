#pragma once

#include <cstddef>
#include <cstdint>

namespace cairn::plugin::planes {

/// XXH3, of 64 bits and with no seed.
class Checksum {
 public:
  Checksum();

  static uint64_t of(const void* data, size_t count);

  void add(const void* data, size_t count);
  uint64_t value() const;

 private:
  /// Only x86 builds define it.
  void add_with_avx2(const void* data, size_t count);

  alignas(64) unsigned char state_[640];  // xxHash's, whose inline form is slow to compile
};

}  // namespace cairn::plugin::planes
