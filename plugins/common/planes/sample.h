// A histogram of a few of a plane's values: enough to choose its coding, at a hundredth of the cost of trying each.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "common/planes/kernels.h"

namespace cairn::plugin::planes {

class Sample {
 public:
  static constexpr size_t kSize = 1024;

  /// `values` must have at least kSize.
  explicit Sample(std::span<const uint8_t> values) {
    // Odd, so that it does not keep to a few columns of a matrix.
    const size_t stride = (values.size() / kSize) | 1U;
    for (size_t i = 0, at = 0; i < kSize; ++i, at += stride) {
      if (at >= values.size()) at -= values.size();
      ++counts_[values[at]];
    }
  }

  /// Whether two values are equal hardly more often than random bytes are. That puts the entropy above
  /// 7.7 bits, where Huffman coding would take most of the time and save next to nothing.
  bool is_noise() const {
    size_t equal_pairs = 0;
    for (const size_t count : counts_) equal_pairs += count * (count - 1);
    return equal_pairs * counts_.size() < kSize * (kSize - 1) * 6 / 5;
  }

  /// Of the windows that hold the most, the lowest: exponents thin out slowly downwards, and at once upwards.
  Window fullest_window(uint8_t size) const {
    Window fullest{0, size};
    size_t most = count_in(fullest);
    for (size_t lowest = 1, held = most; lowest + size <= counts_.size(); ++lowest) {
      held = held + counts_[lowest + size - 1] - counts_[lowest - 1];
      if (held <= most) continue;
      most = held;
      fullest.lowest = static_cast<uint8_t>(lowest);
    }
    return fullest;
  }

  double share(Window window) const { return static_cast<double>(count_in(window)) / kSize; }

 private:
  size_t count_in(Window window) const {
    size_t count = 0;
    for (size_t i = 0; i < window.size; ++i) count += counts_[window.lowest + i];
    return count;
  }

  std::array<uint16_t, 256> counts_{};
};

}  // namespace cairn::plugin::planes
