// A histogram of a few of a plane's values: enough to choose its coding, at a hundredth of the cost of trying each.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "planes/codes.h"

namespace cairn::plugin::planes {

class Sample {
 public:
  /// `size` is at most that of `values`, and below 2^16.
  Sample(std::span<const uint8_t> values, size_t size) : size_(size) {
    // Odd, so that it does not keep to a few columns of a matrix.
    const size_t stride = (values.size() / size_) | 1U;
    for (size_t i = 0, at = 0; i < size_; ++i, at += stride) {
      if (at >= values.size()) at -= values.size();
      ++counts_[values[at]];
    }
  }

  /// Whether two values are equal hardly more often than random bytes are. That puts the entropy above
  /// 7.7 bits, where Huffman coding would take most of the time and save next to nothing.
  bool is_noise() const {
    size_t equal_pairs = 0;
    for (const size_t count : counts_) equal_pairs += count * (count - 1);
    return equal_pairs * counts_.size() < size_ * (size_ - 1) * 6 / 5;
  }

  /// The window that holds the most values. In a tie the lowest wins, because exponents have a long tail downwards and
  /// hardly any upwards.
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

  double share(Window window) const { return static_cast<double>(count_in(window)) / static_cast<double>(size_); }

  size_t size() const { return size_; }

  size_t count_in(Window window) const {
    size_t count = 0;
    for (size_t i = 0; i < window.size; ++i) count += counts_[window.lowest + i];
    return count;
  }

 private:
  size_t size_;
  std::array<uint16_t, 256> counts_{};
};

}  // namespace cairn::plugin::planes
