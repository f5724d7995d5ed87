#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace cairn::plugin::planes {

/// Uninitialized bytes that start on a cache line. They are an allocation of their own, since AddressSanitizer
/// cannot see an overrun from one member of an object into the next.
template <size_t kSize>
class Scratch {
 public:
  uint8_t* data() { return memory_->bytes; }
  const uint8_t* data() const { return memory_->bytes; }

 private:
  struct Memory {
    alignas(64) uint8_t bytes[kSize];
  };

  std::unique_ptr<Memory> memory_ = std::make_unique_for_overwrite<Memory>();
};

}  // namespace cairn::plugin::planes
