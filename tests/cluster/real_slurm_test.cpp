// configs/slurm.sbatch under Slurm itself, where that is installed, on two hosts of the test's own.
#include <deque>
#include <regex>

#include "cluster/network.h"

namespace cairn::test {
namespace {

class RealSlurmTest : public NetworkTest {
 protected:
  void SetUp() override {
    NetworkTest::SetUp();
    if (IsSkipped()) return;
    if (run({"slurmctld", "-V"}).status != 0 || run({"slurmd", "-V"}).status != 0)
      GTEST_SKIP() << "Slurm is not installed";
    const std::string config = read_file(CAIRN_SOURCE_DIR "/tests/cluster/slurm.conf");
    write_file(folder_ / "slurm.conf", std::regex_replace(config, std::regex("FOLDER"), folder_.path().string()));
    // None is used, but slurmd will not start if it is left to look for one.
    write_file(folder_ / "cgroup.conf", "CgroupPlugin=cgroup/v1\n");
    create_directory(folder_ / "state");
    daemons_.emplace_back(on(0, {"slurmctld", "-D"}), folder_.path()).await_log("Running as primary controller");
    for (const int host : {0, 1}) {
      create_directory(folder_ / ("spool-" + Network::address(host)));
      daemons_.emplace_back(on(host, {"slurmd", "-D", "-N", Network::address(host)}), folder_.path());
    }
  }

  Command on(int host, const Command& command) const {
    return network_->on(host) +
           Command{"env", "SLURM_CONF=" + (folder_ / "slurm.conf").string(),
                   std::string("GLOO_SOCKET_IFNAME=") + Network::kInterface,
                   std::string("PATH=" CAIRN_BUILD_DIR "/bin:") + std::getenv("PATH")} +
           command;
  }

  Outcome slurm(const Command& command) const { return run(on(0, command), folder_.path()); }
  std::string output() const { return exists(folder_ / "slurm-1.out") ? read_file(folder_ / "slurm-1.out") : ""; }

  /// Waits for `text` after whatever was waited for last.
  void await_output(const std::string& text) {
    daemons_.front().await(text, [&] { return output().find(text, seen_) != std::string::npos; });
    seen_ = output().find(text, seen_) + text.size();
  }

  void await_state(const std::string& state) {
    const Command query{"squeue", "--jobs=1", "--states=all", "--noheader", "--format=%T"};
    daemons_.front().await(state, [&] { return slurm(query).out == state + "\n"; });
  }

  void await_restart() {
    await_output("stopped after step");
    await_state("PENDING");
    // Slurm would hold it back for two minutes. Within the second of its end, its new credential counts as revoked.
    slurm({"scontrol", "update", "job=1", "StartTime=now+3"});
    await_output("resumed from");
    await_output("training ");
  }

  std::deque<Process> daemons_;
  size_t seen_ = 0;
};

TEST_F(RealSlurmTest, AJobThatIsWarnedPreemptedAndCancelledLosesNoStep) {
  const Settings settings{"train.steps=1000000", "train.strategy=zero1", "checkpoint.state.every={}"};
  const std::string script = CAIRN_SOURCE_DIR "/configs/slurm.sbatch";
  Command submit{"sbatch", "--ntasks-per-node=1", "--cpus-per-task=1", script, "run.toml", "--set=run.dir=run"};
  for (const std::string& setting : settings) submit.push_back("--set=" + setting);
  ASSERT_THAT(slurm(submit), Succeeds());
  await_output("training ");

  // Brings the end so near that the warning is due.
  ASSERT_THAT(slurm({"scontrol", "update", "job=1", "TimeLimit=5"}), Succeeds());
  await_output("got SIGUSR1");
  ASSERT_THAT(slurm({"scontrol", "update", "job=1", "TimeLimit=60"}), Succeeds());
  await_restart();
  ASSERT_THAT(slurm({"sbatch", "--partition=high", "--nodes=2", "--wrap=true"}), Succeeds());
  await_output("DUE TO PREEMPTION");
  await_restart();
  ASSERT_THAT(slurm({"scancel", "1"}), Succeeds());
  await_output("stopped after step");
  await_state("CANCELLED");

  EXPECT_FALSE(exists(folder_ / "run/metrics.dropped.jsonl")) << output();
  const int64_t end = std::ssize(column("run", "step"));
  ASSERT_THAT(train({"straight", 2, settings, end}), Succeeds());
  EXPECT_THAT(cairn({"diff", "run/state/latest", "straight/state/latest"}), Succeeds());
}

}  // namespace
}  // namespace cairn::test
