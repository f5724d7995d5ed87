#include "engine/lane.h"

#include "group/stall_guard.h"

namespace cairn {

void Lane::write_draft(const Stream& /*stream*/, const Location& /*draft*/, bool /*may_wait*/,
                       const WriteFiles& write) {
  run_on_all_ranks(group, timeout_, [&](const Cancelled& cancelled) { write({}, cancelled); });
}

void Lane::read_draft(const Location& /*draft*/, const Manifest& /*manifest*/, const std::function<void()>& work) {
  run_on_all_ranks(group, timeout_, [&](const Cancelled& /*cancelled*/) { work(); });
}

void Lane::use_repository_after_failure(const std::function<void()>& work) {
  if (!group.leads()) return;
  const StallGuard guard(timeout_);
  work();
}

}  // namespace cairn
