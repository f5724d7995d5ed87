#include "group/all_ranks.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <future>
#include <optional>
#include <utility>

#include "base/activity.h"
#include "base/clock.h"
#include "base/fail.h"
#include "base/text.h"
#include "group/stall_guard.h"

namespace cairn {
namespace {

/// Seconds that work which has been given up for stuck still has to return.
constexpr double kLastChance = 5;

/// Throws the first rank's failure everywhere. Being cancelled is only ever a consequence, so it comes last.
void share(Group& group, const std::optional<Error>& mine) {
  if (!any_rank(group, mine.has_value())) return;
  constexpr uint64_t kFine = UINT64_MAX;
  const std::vector<uint64_t> kinds = all_gather(group, mine ? static_cast<uint64_t>(mine->kind()) : kFine);
  auto first = std::ranges::find_if(
      kinds, [](uint64_t kind) { return kind != kFine && kind != static_cast<uint64_t>(Kind::cancelled); });
  if (first == kinds.end()) first = std::ranges::min_element(kinds);
  const int rank = static_cast<int>(first - kinds.begin());
  const std::string message = broadcast(group, mine ? mine->what() : "", rank);
  const bool everywhere = std::ranges::count(kinds, *first) == group.size();
  throw Error(static_cast<Kind>(*first), everywhere ? message : fmt::format("rank {}: {}", rank, message));
}

std::string name_the_stuck(Group& group, bool finished, double timeout) {
  std::vector<std::string> stuck;
  const std::vector<uint64_t> done = all_gather(group, finished ? 1 : 0);
  for (size_t rank = 0; rank < done.size(); ++rank) {
    if (done[rank] == 0) stuck.push_back(std::to_string(rank));
  }
  return no_progress("rank " + join_some(stuck), timeout);
}

enum class Stalls : uint8_t { fail, pass };

struct Ending {
  bool failed = false;               ///< on some rank
  std::optional<std::string> stuck;  ///< says which ranks are
};

/// Waits until every rank's task has ended, or none that has not is moving.
Ending keep_in_touch(Group& group, double timeout, Stalls stalls, const std::future<void>& task,
                     const std::optional<Error>& failure, Cancelled& cancelled) {
  const std::chrono::duration<double> beat(std::min(1.0, timeout / 4));
  uint64_t seen = activity();
  double last_beat = steady_seconds();
  double idle = 0;
  while (true) {
    const bool finished = task.wait_for(beat) == std::future_status::ready;
    const uint64_t before = std::exchange(seen, activity());
    const bool active = !finished && seen != before;
    // Far more than a beat has passed only if the job was suspended, which is not held against the work.
    const double now = steady_seconds();
    idle += std::min(now - std::exchange(last_beat, now), 2 * beat.count());
    const bool impatient = group.leads() && stalls == Stalls::fail && idle > timeout;
    std::array<uint64_t, 4> counts{!finished, finished && failure, active, impatient};
    group.sum(counts);
    const auto [working, failed, progressing, timed_out] = counts;
    if (working == 0) return {.failed = failed > 0};
    if (failed > 0) cancelled = true;
    if (progressing > 0) {
      idle = 0;
    } else if (timed_out > 0) {
      return {.stuck = name_the_stuck(group, finished, timeout)};
    }
  }
}

/// The task uses its caller's memory, so the caller cannot throw until it has returned, which may be never.
void wind_up(const std::future<void>& task, Cancelled& cancelled, double patience, const std::string& reason) {
  cancelled = true;
  const StallGuard guard(patience, reason);
  task.wait();
}

void work_in_touch(Group& group, double timeout, Stalls stalls, const std::function<void(const Cancelled&)>& work) {
  Cancelled cancelled = false;
  std::optional<Error> failure;
  const auto task = std::async(std::launch::async, [&] { failure = failure_of([&] { work(cancelled); }); });
  Ending ending;
  try {
    ending = keep_in_touch(group, timeout, stalls, task, failure, cancelled);
  } catch (const std::exception& lost_contact) {
    wind_up(task, cancelled, timeout, lost_contact.what());
    throw;
  }
  if (ending.failed) share(group, failure);
  if (!ending.stuck) return;
  wind_up(task, cancelled, kLastChance, *ending.stuck);
  throw Error(Kind::io, *ending.stuck);
}

}  // namespace

std::optional<Error> failure_of(const std::function<void()>& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& error) {
    return Error(Kind::failed, error.what());
  }
}

void run_briefly_on_all_ranks(Group& group, const std::function<void()>& work) { share(group, failure_of(work)); }

void run_on_all_ranks(Group& group, double timeout, const std::function<void(const Cancelled&)>& work) {
  if (group.size() > 1) return work_in_touch(group, timeout, Stalls::fail, work);
  const StallGuard guard(timeout);
  run_briefly_on_all_ranks(group, [&] { work(Cancelled()); });
}

void wait_on_all_ranks(Group& group, double timeout, const std::function<void(const Cancelled&)>& wait) {
  if (group.size() > 1) return work_in_touch(group, timeout, Stalls::pass, wait);
  run_briefly_on_all_ranks(group, [&] { wait(Cancelled()); });
}

void run_on_rank_zero(Group& group, double timeout, const std::function<void()>& work) {
  try {
    run_on_all_ranks(group, timeout, [&](const Cancelled& /*cancelled*/) {
      if (group.leads()) work();
    });
  } catch (const Error& error) {
    // That it was rank 0 says nothing here.
    constexpr std::string_view kPrefix = "rank 0: ";
    const std::string_view message = error.what();
    if (!message.starts_with(kPrefix)) throw;
    throw Error(error.kind(), std::string(message.substr(kPrefix.size())));
  }
}

}  // namespace cairn
