#pragma once

#include <mutex>

#include "base/clock.h"

namespace cairn {

/// Logs a line now and then while bytes keep moving to or from a bucket, so that a long save or load shows progress.
/// Thread-safe.
class TransferLog {
 public:
  static constexpr double kSecondsBetweenLines = 10;

  explicit TransferLog(Clock clock = steady_seconds) : clock_(std::move(clock)) {}

  void add(uint64_t bytes);

 private:
  Clock clock_;
  std::mutex mutex_;
  uint64_t bytes_ = 0;  ///< of the transfer that is under way
  double began_ = 0;
  double last_moved_ = 0;
  double last_told_ = 0;
};

}  // namespace cairn
