// Lets ranks tell a slow save from a stuck one: a count that rises whenever this process gets work done.
#pragma once

#include <atomic>
#include <cstdint>

namespace cairn {

inline std::atomic<uint64_t>& activity() {
  static std::atomic<uint64_t> count;
  return count;
}

}  // namespace cairn
