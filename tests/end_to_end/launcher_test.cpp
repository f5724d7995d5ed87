// Starting, signalling and losing ranks.
#include <csignal>
#include <fstream>
#include <set>
#include <sstream>

#include "cairn/progress.h"
#include "end_to_end/fixture.h"
#include "end_to_end/job.h"
#include "support/scoped_variable.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::Not;

/// Neither ends nor saves until it is made to.
const Settings kEndless{"train.steps=1000000", "train.strategy=zero1", "checkpoint.state.every={}",
                        "checkpoint.export.plugin=hf_export"};

fs::path proc(pid_t pid) { return fs::path("/proc") / std::to_string(pid); }

/// The addresses on which a process listens, in the kernel's hexadecimal.
std::vector<std::string> listening_addresses(pid_t pid) {
  std::set<std::string> open_files;
  std::error_code closed_meanwhile;
  for (const auto& entry : fs::directory_iterator(proc(pid) / "fd")) {
    open_files.insert(read_symlink(entry.path(), closed_meanwhile));
  }
  std::vector<std::string> addresses;
  for (const char* table : {"net/tcp", "net/tcp6"}) {
    std::ifstream in(proc(pid) / table);
    for (std::string line; std::getline(in, line);) {
      std::istringstream words(line);
      const std::vector<std::string> fields(std::istream_iterator<std::string>(words), {});
      const bool listens = fields.at(3) == "0A" && open_files.contains("socket:[" + fields.at(9) + "]");
      if (listens) addresses.push_back(fields[1].substr(0, fields[1].find(':')));
    }
  }
  return addresses;
}

bool has_pending_signal(pid_t pid) {
  return read_file(proc(pid) / "status").find("ShdPnd:\t0000000000000000") == std::string::npos;
}

class LauncherTest : public TrainingTest {
 protected:
  /// The run has stopped in good order: its last step, and nothing else, is saved.
  void expect_preempted(Process& job) const {
    ASSERT_THAT(job.wait(), ExitsWith(kExitPreempted));
    EXPECT_THAT(checkpoints("run/state"), ElementsAre("step-" + std::to_string(column("run", "step").size())));
    EXPECT_THAT(checkpoints("run/export"), ElementsAre());
  }
};

class StopSignalTest : public LauncherTest, public testing::WithParamInterface<int> {};

TEST_P(StopSignalTest, ToTheLauncherSavesAndStops) {
  Process job = start({.ranks = 2, .settings = kEndless});
  job.await_log("step 1/");
  kill(job.pid(), GetParam());
  expect_preempted(job);
}

TEST_P(StopSignalTest, ToOneRankSavesAndStopsThemAll) {
  Process job = start({.ranks = 2, .settings = kEndless});
  job.await_log("step 1/");
  kill(job.children().at(1), GetParam());
  expect_preempted(job);
}

INSTANTIATE_TEST_SUITE_P(Each, StopSignalTest, testing::Values(SIGTERM, SIGINT, SIGUSR1),
                         [](const testing::TestParamInfo<int>& info) { return sigabbrev_np(info.param); });

TEST_F(LauncherTest, APreemptedRunResumesExactly) {
  Process job = start({.settings = kEndless});
  job.await_log("step 1/");
  kill(job.pid(), SIGTERM);
  expect_preempted(job);

  const int64_t end = std::ssize(column("run", "step")) + 3;
  ASSERT_THAT(train({.settings = kEndless, .stop_after = end}), Succeeds());
  ASSERT_THAT(train({.dir = "straight", .settings = kEndless, .stop_after = end}), Succeeds());
  EXPECT_EQ(metrics("run"), metrics("straight"));
}

TEST_F(LauncherTest, CtrlCCountsOnceThoughEveryProcessGetsIt) {
  Process job = start({.ranks = 2, .settings = kEndless});
  job.await_log("step 1/");
  // The worst order: a rank has taken the terminal's SIGINT before the launcher passes on its own.
  const std::vector<pid_t> ranks = job.children();
  kill(ranks.at(1), SIGSTOP);
  for (const pid_t rank : ranks) kill(rank, SIGINT);
  job.await("rank 0 to take the signal", [&] { return !has_pending_signal(ranks[0]); });
  kill(job.pid(), SIGINT);
  job.await_log("interrupted");
  kill(ranks[1], SIGCONT);
  expect_preempted(job);
}

TEST_F(LauncherTest, ASignalDuringStartUpWaitsForTheFirstCheckpoint) {
  Process job = start({.ranks = 2, .settings = kEndless});
  job.await("the first rank", [&] { return !job.children().empty(); });
  kill(job.pid(), SIGUSR1);
  expect_preempted(job);
}

TEST_F(LauncherTest, ASecondSigintStopsAtOnce) {
  Process job = start({.ranks = 2, .settings = kEndless});
  job.await_log("step 1/");
  kill(job.children().at(1), SIGSTOP);  // so that the step cannot end
  kill(job.pid(), SIGINT);
  job.await_log("interrupted");
  kill(job.pid(), SIGINT);
  EXPECT_THAT(job.wait(), ExitsWith(128 + SIGINT));
  EXPECT_THAT(checkpoints("run/state"), ElementsAre());
}

TEST_F(LauncherTest, ASecondSigintToOneRankEndsEvenARankThatIsStuck) {
  Process job = start({.ranks = 2, .settings = kEndless});
  job.await_log("step 1/");
  const std::vector<pid_t> ranks = job.children();
  kill(ranks.at(1), SIGSTOP);
  kill(ranks[0], SIGINT);
  job.await("rank 0 to take the signal", [&] { return !has_pending_signal(ranks[0]); });
  kill(ranks[0], SIGINT);
  EXPECT_THAT(job.wait(), AllOf(ExitsWith(128 + SIGINT), Logs("rank 1 has not ended")));
}

TEST_F(LauncherTest, SignalsKillWhenHandlingIsOff) {
  Process job = start({.ranks = 2, .settings = kEndless + Settings{"run.handle_signals=false"}});
  job.await_log("step 1/");
  kill(job.pid(), SIGTERM);
  EXPECT_THAT(job.wait(), ExitsWith(128 + SIGTERM));
}

TEST_F(LauncherTest, NamesARankThatDiesAndEndsTheRest) {
  Process job = start({.ranks = 3, .settings = kEndless});
  job.await_log("step 1/");
  kill(job.children().at(2), SIGKILL);
  EXPECT_THAT(job.wait(), AllOf(ExitsWith(128 + SIGKILL), Logs("rank 2 was killed by signal 9"), Not(Logs("frame #"))));
}

TEST_F(LauncherTest, LeavesNoOrphansWhenKilled) {
  Process job = start({.ranks = 2, .settings = kEndless});
  job.await_log("step 1/");
  kill(job.pid(), SIGKILL);
  // The ranks share the launcher's output, so this returns only once they are gone too.
  EXPECT_THAT(job.wait(), AllOf(ExitsWith(128 + SIGKILL), Not(Logs("finished"))));
}

TEST_F(LauncherTest, RanksUseTheInterfaceThatIsNamedThoughTheyMeetOnLocalhost) {
  const auto train_with = [&](const char* interface) {
    const ScopedVariable named("GLOO_SOCKET_IFNAME", interface);
    return Job(2, Training().command(), folder_.path()).wait();
  };
  EXPECT_THAT(train_with("absent0"), AllOf(Not(Succeeds()), Logs("absent0"), Logs("Set GLOO_SOCKET_IFNAME")));
  EXPECT_THAT(train_with("lo"), Succeeds());
}

TEST_F(LauncherTest, ListensOnLoopbackOnly) {
  const ScopedVariable for_other_jobs("GLOO_SOCKET_IFNAME", "absent0");
  Process job = start({.ranks = 2, .settings = kEndless});
  job.await_log("step 1/");
  EXPECT_THAT(listening_addresses(job.pid()), ElementsAre());
  for (const pid_t rank : job.children()) {
    EXPECT_THAT(listening_addresses(rank), AllOf(Not(testing::IsEmpty()), testing::Each("0100007F")));
  }
}

TEST_F(LauncherTest, TorchrunGivesTheSameRunThoughItsFirstAttemptNeverConnects) {
  const Settings zero{"train.strategy=zero1"};
  const Command torchrun{
      "torchrun",         "--no-python",         "--nproc-per-node=2",     "--nnodes=1",
      "--max-restarts=1", "--rdzv-backend=c10d", "--local-addr=127.0.0.1", "--rdzv-endpoint=127.0.0.1:0"};
  // Rank 0 gets a moment to leave its traces in torchrun's store, which the second attempt finds.
  const Command fails_once{"sh", "-c", "test $RANK$TORCHELASTIC_RESTART_COUNT = 10 && sleep 2 && exit 1; exec \"$@\"",
                           "sh"};
  ASSERT_THAT(run(torchrun + fails_once + Training{.settings = zero}.command(), folder_.path()), Succeeds());
  ASSERT_THAT(train({.dir = "launched", .ranks = 2, .settings = zero}), Succeeds());
  EXPECT_EQ(metrics("run"), metrics("launched"));
}

}  // namespace
}  // namespace cairn::test
