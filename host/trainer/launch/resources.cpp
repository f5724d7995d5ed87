#include "launch/resources.h"

#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

namespace cairn::trainer {

int default_thread_count() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  const char* local_world_size = std::getenv("LOCAL_WORLD_SIZE");
  const long local_ranks = local_world_size != nullptr ? std::strtol(local_world_size, nullptr, 10) : 1;
  return static_cast<int>(std::max(1L, cores / std::max(1L, local_ranks)));
}

int64_t peak_memory() {
  // Not getrusage, whose peak includes that of the process that this one was forked from.
  std::ifstream status("/proc/self/status");
  int64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  return kibibytes * 1024;
}

}  // namespace cairn::trainer
