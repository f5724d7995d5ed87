#pragma once

#include <chrono>
#include <functional>

namespace cairn {

/// Gives seconds since some fixed time.
using Clock = std::function<double()>;

inline double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace cairn
