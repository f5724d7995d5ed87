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

/// Work that has timed out gets this many more seconds to return, before the process is ended.
constexpr double kGraceSeconds = 5;

/// Whether the error for a failure on only some ranks starts with "rank N: ".
enum class FailedRank : uint8_t { named, unnamed };

/// If any rank has failed, throws the error of the lowest such rank on all of them. A cancellation always follows from
/// another failure, so it is chosen only if there is no other.
void throw_on_all_ranks(Group& group, const std::optional<Error>& mine, FailedRank failed_rank) {
  if (!any_rank(group, mine.has_value())) return;
  constexpr uint64_t kFine = UINT64_MAX;
  const std::vector<uint64_t> kinds = all_gather(group, mine ? static_cast<uint64_t>(mine->kind()) : kFine);
  auto first = std::ranges::find_if(
      kinds, [](uint64_t kind) { return kind != kFine && kind != static_cast<uint64_t>(Kind::cancelled); });
  if (first == kinds.end()) first = std::ranges::min_element(kinds);
  const int rank = static_cast<int>(first - kinds.begin());
  const std::string message = broadcast(group, mine ? mine->what() : "", rank);
  const bool names_rank = failed_rank == FailedRank::named && std::ranges::count(kinds, *first) < group.size();
  throw Error(static_cast<Kind>(*first), names_rank ? fmt::format("rank {}: {}", rank, message) : message);
}

std::string describe_stuck_ranks(Group& group, bool finished, double timeout) {
  std::vector<std::string> stuck;
  const std::vector<uint64_t> done = all_gather(group, finished ? 1 : 0);
  for (size_t rank = 0; rank < done.size(); ++rank) {
    if (done[rank] == 0) stuck.push_back(std::to_string(rank));
  }
  return no_progress("rank " + join_some(stuck), timeout);
}

enum class Stalls : uint8_t { fail, allowed };

struct Outcome {
  bool failed = false;               ///< on some rank
  std::optional<std::string> stuck;  ///< a message that names the ranks that have timed out
};

/// Waits until every rank's task has ended, or until none of the unfinished ones has made progress for `timeout`.
Outcome exchange_heartbeats(Group& group, double timeout, Stalls stalls, const std::future<void>& task,
                            const std::optional<Error>& failure, Cancelled& cancelled, const Exchanges& exchanges) {
  const std::chrono::duration<double> beat(std::min(1.0, timeout / 4));
  uint64_t seen = activity_in_sight();
  double last_beat = steady_seconds();
  double idle = 0;
  bool any_exchanges_go_on = exchanges != nullptr;
  while (true) {
    const bool has_more_exchanges = any_exchanges_go_on && exchanges();
    // A wait here would hold up the ranks that have more.
    const bool finished = task.wait_for(any_exchanges_go_on ? 0 * beat : beat) == std::future_status::ready;
    const uint64_t before = std::exchange(seen, activity_in_sight());
    const bool active = !finished && seen != before;
    // A gap of far more than one beat means that the job was suspended, and that time does not count as idle.
    const double now = steady_seconds();
    idle += std::min(now - std::exchange(last_beat, now), 2 * beat.count());
    const bool waited_too_long = group.leads() && stalls == Stalls::fail && idle > timeout;
    std::array<uint64_t, 5> counts{!finished, finished && failure, active, waited_too_long, has_more_exchanges};
    group.sum(counts);
    const auto [working, failed, progressing, timed_out, exchanging] = counts;
    any_exchanges_go_on = exchanging > 0;
    if (working == 0) return {.failed = failed > 0};
    if (failed > 0) cancelled = true;
    if (progressing > 0) {
      idle = 0;
    } else if (timed_out > 0) {
      return {.stuck = describe_stuck_ranks(group, finished, timeout)};
    }
  }
}

/// The task uses its caller's memory, so the caller cannot throw until it has returned, which may be never.
void cancel_and_wait(const std::future<void>& task, Cancelled& cancelled, double timeout, const std::string& reason) {
  cancelled = true;
  const StallGuard guard(timeout, reason);
  task.wait();
}

void run_with_heartbeat(Group& group, double timeout, Stalls stalls, FailedRank failed_rank,
                        const std::function<void(const Cancelled&)>& work, const Exchanges& exchanges = {}) {
  Cancelled cancelled = false;
  std::optional<Error> failure;
  const auto attempt = [&] { failure = failure_of([&] { work(cancelled); }); };
  const auto task = std::async(std::launch::async, counted_as(WorkScope::current(), attempt));
  Outcome outcome;
  try {
    outcome = exchange_heartbeats(group, timeout, stalls, task, failure, cancelled, exchanges);
  } catch (const std::exception& lost_contact) {
    cancel_and_wait(task, cancelled, timeout, lost_contact.what());
    throw;
  }
  if (outcome.failed) throw_on_all_ranks(group, failure, failed_rank);
  if (!outcome.stuck) return;
  cancel_and_wait(task, cancelled, kGraceSeconds, *outcome.stuck);
  throw Error(Kind::io, *outcome.stuck);
}

void run_with_timeout(Group& group, double timeout, FailedRank failed_rank,
                      const std::function<void(const Cancelled&)>& work, const Exchanges& exchanges = {}) {
  if (group.size() > 1) return run_with_heartbeat(group, timeout, Stalls::fail, failed_rank, work, exchanges);
  const StallGuard guard(timeout);
  run_briefly_on_all_ranks(group, [&] { work(Cancelled()); });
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

void run_briefly_on_all_ranks(Group& group, const std::function<void()>& work) {
  throw_on_all_ranks(group, failure_of(work), FailedRank::named);
}

void run_on_all_ranks(Group& group, double timeout, const std::function<void(const Cancelled&)>& work,
                      const Exchanges& exchanges) {
  run_with_timeout(group, timeout, FailedRank::named, work, exchanges);
}

void wait_on_all_ranks(Group& group, double timeout, const std::function<void(const Cancelled&)>& wait) {
  if (group.size() > 1) return run_with_heartbeat(group, timeout, Stalls::allowed, FailedRank::named, wait);
  run_briefly_on_all_ranks(group, [&] { wait(Cancelled()); });
}

void run_on_rank_zero(Group& group, double timeout, const std::function<void()>& work) {
  // No other rank could have failed, so naming rank 0 would tell the user nothing.
  run_with_timeout(group, timeout, FailedRank::unnamed, [&](const Cancelled& /*cancelled*/) {
    if (group.leads()) work();
  });
}

}  // namespace cairn
