#include "launch/resources.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>

#include "base/environment.h"
#include "base/text.h"

namespace cairn::trainer {

int default_thread_count() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  const int64_t local_ranks = parse_integer(environment_variable("LOCAL_WORLD_SIZE")).value_or(1);
  return static_cast<int>(std::max<int64_t>(1, cores / std::max<int64_t>(1, local_ranks)));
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
