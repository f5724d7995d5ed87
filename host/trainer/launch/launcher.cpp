#include "launch/launcher.h"

#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <map>
#include <optional>
#include <ranges>
#include <thread>
#include <utility>

#include "base/log.h"
#include "cairn/progress.h"
#include "engine/signals.h"
#include "exit_status.h"
#include "launch/spawn.h"

namespace cairn::trainer {
namespace {

using SteadyClock = std::chrono::steady_clock;

/// Once a rank has failed, the others get this long to log their own errors before they are killed.
constexpr std::chrono::seconds kGrace{5};

sigset_t stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : kStopSignals) sigaddset(&signals, signal);
  return signals;
}

/// The next of `signals`, which must be blocked, or -1 if the wait ends without one.
int await_signal(const sigset_t& signals, std::optional<SteadyClock::time_point> deadline) {
  if (!deadline) return sigwaitinfo(&signals, nullptr);
  const std::chrono::nanoseconds left = std::max(*deadline - SteadyClock::now(), SteadyClock::duration::zero());
  const timespec timeout{.tv_sec = left.count() / std::nano::den, .tv_nsec = left.count() % std::nano::den};
  return sigtimedwait(&signals, nullptr, &timeout);
}

struct Exit {
  int rank = 0;
  int signal = 0;  ///< the signal that killed it, or 0
  int status = 0;  ///< as a shell would give it

  bool failed() const { return status != 0 && status != kExitPreempted; }
};

/// The ranks that are still running. None outlives this object.
class RankProcesses {
 public:
  RankProcesses() = default;
  RankProcesses(const RankProcesses&) = delete;
  RankProcesses& operator=(const RankProcesses&) = delete;
  ~RankProcesses() {
    send(SIGKILL);
    // The wait is limited, because even SIGKILL does not end a process that is stuck in some drivers.
    for (const auto deadline = SteadyClock::now() + kGrace; !empty() && SteadyClock::now() < deadline;) {
      if (!reap()) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }

  void add(pid_t pid, int rank) { ranks_[pid] = rank; }
  bool empty() const { return ranks_.empty(); }
  auto running() const { return std::views::values(ranks_); }

  void send(int signal) const {
    for (const auto& [pid, rank] : ranks_) kill(pid, signal);
  }

  /// A rank that has ended, if there is one.
  std::optional<Exit> reap() {
    for (const auto& entry : ranks_) {
      const auto [pid, rank] = entry;  // a copy, since the entry is about to go
      int status = 0;
      if (waitpid(pid, &status, WNOHANG) != pid) continue;
      ranks_.erase(pid);
      if (WIFSIGNALED(status)) return Exit{rank, WTERMSIG(status), kExitSignalBase + WTERMSIG(status)};
      return Exit{rank, 0, WEXITSTATUS(status)};
    }
    return std::nullopt;
  }

 private:
  std::map<pid_t, int> ranks_;
};

/// Gives the status of the rank whose failure caused the others'. Logs which it was, unless it has logged an error.
int report(const std::vector<Exit>& failures) {
  // The order of the exits proves nothing: a rank that merely lost contact may go before the one that it lost.
  const Exit& cause = *std::ranges::min_element(
      failures, {}, [](const Exit& exit) { return std::pair(exit.signal == 0, exit.status == kExitFailed); });
  if (cause.signal != 0) {
    log::error("rank {} was killed by signal {} ({})", cause.rank, cause.signal, strsignal(cause.signal));
  } else if (cause.status != kExitFailed && cause.status != kExitUsage) {
    log::error("rank {} exited with status {}", cause.rank, cause.status);
  }
  return cause.status;
}

int supervise(RankProcesses& ranks, const sigset_t& signals, SteadyClock::duration timeout) {
  std::vector<Exit> failures;
  std::optional<SteadyClock::time_point> deadline;
  int status = 0;
  bool interrupted = false;
  while (!ranks.empty() && (!deadline || SteadyClock::now() < *deadline)) {
    const int signal = await_signal(signals, deadline);
    if (signal == SIGINT) {
      if (std::exchange(interrupted, true)) return kExitSignalBase + SIGINT;
      // A terminal sends Ctrl-C to the ranks too. If it were passed on, they would take it for a second Ctrl-C.
      ranks.send(SIGTERM);
      log::info("interrupted: stopping after this step. Interrupt again to stop at once.");
    } else if (signal == SIGTERM || signal == SIGUSR1) {
      ranks.send(signal);
    }
    while (const auto exit = ranks.reap()) {
      status = std::max(status, exit->status);
      if (exit->failed()) failures.push_back(*exit);
      // Once one rank has finished, nobody else is left to notice that another never does.
      const SteadyClock::time_point limit = SteadyClock::now() + (exit->failed() ? kGrace : timeout + kGrace);
      deadline = std::min(deadline.value_or(limit), limit);
    }
  }
  for (const int rank : ranks.running()) log::error("rank {} has not ended with the others, and is killed", rank);
  if (!failures.empty()) return report(failures);
  return ranks.empty() ? status : kExitFailed;
}

}  // namespace

int launch(const std::vector<std::string>& arguments, int world_size, double timeout) {
  sigset_t signals = stop_signals();
  sigaddset(&signals, SIGCHLD);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGCHLD, SIG_DFL);  // were it ignored, as a parent can arrange, exit statuses would be lost

  RankProcesses ranks;
  {
    const StoreSocket store;
    for (int rank = 0; rank < world_size; ++rank) ranks.add(spawn_rank(arguments, rank, world_size, store), rank);
  }
  return supervise(ranks, signals,
                   std::chrono::duration_cast<SteadyClock::duration>(std::chrono::duration<double>(timeout)));
}

bool is_launched() { return std::getenv(kLaunchedVariable) != nullptr; }

void unblock_stop_signals() {
  const sigset_t signals = stop_signals();
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

}  // namespace cairn::trainer
