// Hosts that share the test's folder, as they would a file server, and that each have a disk of their own.
#pragma once

#include <deque>

#include "cluster/network.h"

namespace cairn::test {

/// A host, and how many ranks it runs.
struct Seat {
  int host = 0;
  int ranks = 1;
};
/// In the order of their ranks.
using Seats = std::vector<Seat>;
int count_ranks(const Seats& seats);

/// `bare` starts each rank with the variables that torchrun would give it, which saves seconds of importing PyTorch.
enum class Launcher : uint8_t { torchrun, bare };

/// Each has a network namespace, a hostname, and a mount namespace with a small tmpfs at the same path, "scratch".
class Hosts {
 public:
  Hosts(int count, std::filesystem::path folder);

  /// Empty if all has gone well.
  const std::string& problem() const { return problem_; }

  /// What to put before a command.
  Command on(int host) const;
  /// Where the test, and no host, finds that host's "scratch".
  std::filesystem::path disk(int host) const;
  void wipe(int host) const;
  void kill_all_on(int host) const { network_.kill_all_on(host); }

 private:
  std::filesystem::path folder_;
  std::deque<Process> keepers_;  // a namespace lasts for as long as a process is in it
  Network network_;
  std::string problem_;
};

/// One start of a program on some of the hosts.
class HostsJob {
 public:
  HostsJob(const Hosts& hosts, Seats seats, Launcher launcher, const Command& program);

  /// The one with rank 0's log.
  Process& first() { return processes_.front(); }
  Process& last() { return processes_.back(); }
  /// The first one's status, and the logs of all.
  Outcome wait();
  /// Sends SIGKILL to all that is left of the job, and waits.
  Outcome kill();

 private:
  const Hosts& hosts_;
  Seats seats_;
  std::deque<Process> processes_;
};

/// The fixture's run on three hosts, with the local stream "fast" beside the durable "state".
class HostsTest : public TrainingTest {
 protected:
  static constexpr int kHosts = 3;

  void SetUp() override {
    if (!hosts_.problem().empty()) GTEST_SKIP() << "cannot make hosts of namespaces: " << hosts_.problem();
  }

  static Settings local_stream(int64_t every_steps);
  /// Expects the metrics of "run", and its durable checkpoint of `step`, to be those of "straight".
  void expect_same_as_straight(int64_t step) const;

  Hosts hosts_{kHosts, folder_.path()};
};

}  // namespace cairn::test
