// Stepping through stored bytes, as they are written and as they are read.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <stdexcept>

#include "cairn/plugin/files.hpp"
#include "encoding/little_endian.h"

namespace cairn::plugin::planes {

/// Stored bytes that make no sense. Whoever knows which file they are from turns this into an Error.
struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Throws Malformed rather than pass the end.
class Input {
 public:
  explicit Input(Bytes bytes) : rest_(bytes) {}

  Bytes bytes(uint64_t count) {
    if (count > rest_.size()) throw Malformed("it ends too early");
    const Bytes taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <typename Unsigned>
  Unsigned number() {
    return little_endian_at<Unsigned>(bytes(sizeof(Unsigned)), 0);
  }

  void expect_end() const {
    if (!rest_.empty()) throw Malformed("it has bytes left over");
  }

 private:
  Bytes rest_;
};

/// Fills a buffer that is known to be large enough.
class Output {
 public:
  explicit Output(char* buffer) : start_(buffer), next_(buffer) {}

  template <typename Unsigned>
  void number(Unsigned value) {
    for (size_t i = 0; i < sizeof value; ++i) *next_++ = static_cast<char>(value >> (8 * i));
  }

  void bytes(std::span<const uint8_t> values) {
    std::copy(values.begin(), values.end(), reinterpret_cast<uint8_t*>(next_));
    next_ += values.size();
  }

  /// For filling in place, and then calling `advance`.
  char* next() const { return next_; }
  void advance(size_t count) { next_ += count; }

  Bytes written() const { return {start_, static_cast<size_t>(next_ - start_)}; }

 private:
  char* start_;
  char* next_;
};

}  // namespace cairn::plugin::planes
