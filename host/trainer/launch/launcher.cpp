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
#include <utility>

#include "base/log.h"
#include "cairn/progress.h"
#include "launch/spawn.h"

namespace cairn::trainer {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kExitUsage = 2;
constexpr int kExitSignalBase = 128;
/// Once a rank has failed, the others get this long to say what they know.
constexpr std::chrono::seconds kGrace{3};

sigset_t stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGUSR1}) sigaddset(&signals, signal);
  return signals;
}

/// The next of `signals`, which must be blocked, or -1 if the wait ends without one.
int await_signal(const sigset_t& signals, std::optional<Clock::time_point> deadline) {
  if (!deadline) return sigwaitinfo(&signals, nullptr);
  const std::chrono::nanoseconds left = std::max(*deadline - Clock::now(), Clock::duration::zero());
  const timespec timeout{.tv_sec = left.count() / std::nano::den, .tv_nsec = left.count() % std::nano::den};
  return sigtimedwait(&signals, nullptr, &timeout);
}

struct Exit {
  int rank = 0;
  int signal = 0;  ///< that killed it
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
    for (const auto& [pid, rank] : ranks_) waitpid(pid, nullptr, 0);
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

/// Names the rank that the others failed after. One that was killed is the cause even if it was not the
/// first to be seen.
int report(const std::vector<Exit>& failures) {
  // A rank that merely lost contact exits with 1, and may do so before the one that it lost.
  const Exit& cause = *std::ranges::min_element(
      failures, {}, [](const Exit& exit) { return std::pair(exit.signal == 0, exit.status == 1); });
  if (cause.signal != 0) {
    log::error("rank {} was killed by signal {} ({})", cause.rank, cause.signal, strsignal(cause.signal));
  } else if (cause.status != kExitUsage) {  // which is no one rank's fault, and has been explained
    log::error("rank {} was the first to exit, with status {}", cause.rank, cause.status);
  }
  return cause.status;
}

int supervise(RankProcesses& ranks, const sigset_t& signals) {
  std::vector<Exit> failures;
  std::optional<Clock::time_point> deadline;
  int status = 0;
  bool interrupted = false;
  while (!ranks.empty() && (!deadline || Clock::now() < *deadline)) {
    const int signal = await_signal(signals, deadline);
    if (signal == SIGINT) {
      if (std::exchange(interrupted, true)) return kExitSignalBase + SIGINT;
      // A terminal sends Ctrl-C to the ranks too, and they would take another SIGINT for the second.
      ranks.send(SIGTERM);
      log::info("interrupted: stopping after this step. Interrupt again to stop at once.");
    } else if (signal == SIGTERM || signal == SIGUSR1) {
      ranks.send(signal);
    }
    while (const auto exit = ranks.reap()) {
      status = std::max(status, exit->status);
      if (exit->failed()) failures.push_back(*exit);
    }
    if (!failures.empty() && !deadline) deadline = Clock::now() + kGrace;
  }
  // The others may have failed only because they waited for this one.
  for (const int rank : ranks.running()) log::error("rank {} does not respond, and is killed", rank);
  return failures.empty() ? status : report(failures);
}

}  // namespace

int launch(const std::vector<std::string>& arguments, int world_size) {
  sigset_t signals = stop_signals();
  sigaddset(&signals, SIGCHLD);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGCHLD, SIG_DFL);  // were it ignored, as a parent can arrange, exit statuses would be lost

  RankProcesses ranks;
  {
    const StoreSocket store;
    for (int rank = 0; rank < world_size; ++rank) ranks.add(spawn_rank(arguments, rank, world_size, store), rank);
  }
  return supervise(ranks, signals);
}

bool is_launched() { return std::getenv(kLaunchedVariable) != nullptr; }

void unblock_stop_signals() {
  const sigset_t signals = stop_signals();
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

}  // namespace cairn::trainer
