#pragma once

#include <cstdint>
#include <mutex>
#include <string>

#include "base/clock.h"
#include "terminal/live_line.h"

namespace cairn {

/// Shows how far a command has come through its bytes: in a live line, or else, once it has taken a while, in a line
/// of the log for each tenth. With no bytes to count, the live line has the time so far. Thread-safe.
class Meter {
 public:
  /// `activity` is a word such as "verifying".
  explicit Meter(std::string activity, Clock clock = steady_seconds);

  void expect(uint64_t total_bytes);
  void add(uint64_t bytes);

 private:
  LiveLine::Fields describe() const;

  std::string activity_;
  Clock clock_;
  double start_;
  std::mutex mutex_;
  uint64_t total_ = 0;
  uint64_t done_ = 0;
  LiveLine line_;  // last, since its thread reads the rest
};

}  // namespace cairn
