// Host memory that every GPU of the process can reach by itself.
#pragma once

#include <cstddef>
#include <span>

namespace cairn::cuda {

/// CUDA refuses to pin memory twice, so Pins of the same span share one registration. Thread-safe.
class Pin {
 public:
  /// `host` is not empty, and `device` is the current one. Throws if CUDA refuses.
  Pin(int device, std::span<std::byte> host);
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;
  ~Pin();

 private:
  int device_;
  std::span<std::byte> host_;
};

}  // namespace cairn::cuda
