#include "group/stall_guard.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "base/activity.h"
#include "base/log.h"

namespace cairn {
namespace {

void watch_for_stall(const std::future<void>& dismissed, Work work, double timeout, const std::string& reason) {
  const WorkScope scope(work);
  const std::chrono::duration<double> beat(std::min(1.0, timeout / 4));
  uint64_t seen = activity_in_sight();
  // Counts beats and not the clock, so that time spent suspended does not count as idle.
  for (double idle = 0; dismissed.wait_for(beat) != std::future_status::ready;) {
    const uint64_t before = std::exchange(seen, activity_in_sight());
    idle = seen == before ? idle + beat.count() : 0;
    if (idle >= timeout) end_process(reason);
  }
}

}  // namespace

void end_process(const std::string& reason) {
  log::error("ending this process: {}", reason);
  std::fflush(stderr);
  std::_Exit(1);
}

StallGuard::StallGuard(double timeout) : StallGuard(timeout, no_progress("it", timeout)) {}

StallGuard::StallGuard(double timeout, std::string reason)
    : watcher_(watch_for_stall, dismissed_.get_future(), WorkScope::current(), timeout, std::move(reason)) {}

std::string no_progress(const std::string& who, double timeout) {
  return fmt::format("{} made no progress for {} s. Check its storage, or raise run.timeout.", who, timeout);
}

}  // namespace cairn
