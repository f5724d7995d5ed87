// torchrun on two hosts, one of which is lost and replaced.
#include "cluster/network.h"

namespace cairn::test {
namespace {

class TwoHostsTest : public NetworkTest {
 protected:
  Process torchrun(int host, const Command& program) const {
    const Command variables{"env", std::string("GLOO_SOCKET_IFNAME=") + Network::kInterface,
                            "TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1"};
    const Command options{"--no-python",
                          "--nnodes=2",
                          "--nproc-per-node=2",
                          "--max-restarts=3",
                          "--rdzv-backend=c10d",
                          "--rdzv-id=test",
                          "--rdzv-endpoint=" + Network::address(0) + ":29400",
                          "--rdzv-conf=is_host=" + std::to_string(host == 0 ? 1 : 0),
                          "--local-addr=" + Network::address(host)};
    return Process(network_->on(host) + variables + Command{"torchrun"} + options + program, folder_.path());
  }
};

TEST_F(TwoHostsTest, ARestartAfterOneIsLostEndsBitIdentical) {
  const Settings settings{"train.strategy=zero2", "train.steps=24", "run.timeout=20"};
  const Command program = Training{.settings = settings}.command();
  Process first = torchrun(0, program);
  {
    // Its third save never ends, so the run cannot finish before the host is lost, however slow this test is.
    const Command stops{"env", "LD_PRELOAD=" CAIRN_MISHAP, "MISHAP=3 stops fsync -3/"};
    const Process second = torchrun(1, stops + program);
    first.await_log("state/step-8");
    // As in a power cut, its connections are never closed.
    network_->connect(1, false);
    network_->kill_all_on(1);
  }
  first.await_log("has died, is stopped or cannot be reached");
  network_->connect(1, true);
  Process replacement = torchrun(1, program);
  const Outcome outcome = first.wait();
  ASSERT_THAT(outcome, testing::AllOf(Succeeds(), Logs("at step 8")));
  EXPECT_THAT(outcome.err, testing::ContainsRegex("rank 2 \\(on [^)]*\\), rank 3 \\(on [^)]*\\) ha"));
  EXPECT_THAT(replacement.wait(), Succeeds());

  ASSERT_THAT(train({.dir = "straight", .ranks = 4, .settings = settings}), Succeeds());
  EXPECT_EQ(metrics("run"), metrics("straight"));
  EXPECT_THAT(cairn({"diff", "run/state/step-24", "straight/state/step-24"}), Succeeds());
}

TEST_F(TwoHostsTest, SigtermToOneTorchrunSavesOnBoth) {
  const Command program = Training{.settings = {"train.steps=1000000", "checkpoint.state.every={}"}}.command();
  Process first = torchrun(0, program);
  Process second = torchrun(1, program);
  first.await_log("step 1/");
  kill(second.pid(), SIGTERM);
  EXPECT_THAT(second.wait(), ExitsWith(1)) << "torchrun has begun to pass on status 75, so docs/clusters.md is wrong";
  first.await_log("stopped after step");
  EXPECT_THAT(checkpoints("run/state"), testing::ElementsAre("step-" + std::to_string(column("run", "step").size())));
}

}  // namespace
}  // namespace cairn::test
