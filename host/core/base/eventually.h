#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace cairn {

inline constexpr double kLongestPause = 0.1;

/// Whether `has_happened` comes true within `timeout` seconds. It adds up its pauses and does not read the clock, so
/// time that the job spent suspended does not count.
template <typename Condition>
bool eventually(double timeout, const Condition& has_happened) {
  for (double pause = 0.001; !has_happened(); pause = std::min(2 * pause, kLongestPause)) {
    if (timeout <= 0) return false;
    std::this_thread::sleep_for(std::chrono::duration<double>(pause));
    timeout -= pause;
  }
  return true;
}

}  // namespace cairn
