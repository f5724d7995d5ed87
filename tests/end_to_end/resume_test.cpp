// A run that is interrupted ends exactly where it would have.
#include <csignal>
#include <tuple>

#include "end_to_end/fixture.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::Combine;
using testing::ElementsAre;
using testing::Values;

/// Strategy, plugin, ranks, precision and architecture.
using Interruption = std::tuple<std::string, std::string, int, std::string, std::string>;

class ExactResumeTest : public TrainingTest, public testing::WithParamInterface<Interruption> {};

TEST_P(ExactResumeTest, GivesTheSameLossesAndTensors) {
  const auto& [strategy, plugin, ranks, precision, architecture] = GetParam();
  const Settings settings{"train.strategy=" + strategy, "checkpoint.state.plugin=" + plugin,
                          "train.precision=" + precision, "model.architecture=" + architecture};
  ASSERT_THAT(train({.dir = "straight", .ranks = ranks, .settings = settings}), Succeeds());
  ASSERT_THAT(train({.ranks = ranks, .settings = settings, .stop_after = 6}), Succeeds());
  ASSERT_THAT(checkpoints("run/state"), ElementsAre("step-4", "step-6"));
  ASSERT_THAT(train({.ranks = ranks, .settings = settings}), AllOf(Succeeds(), Logs("step-6")));

  EXPECT_EQ(metrics("run"), metrics("straight"));
  EXPECT_FALSE(exists(folder_ / "run/metrics.dropped.jsonl")) << "steps were trained again";
  EXPECT_THAT(cairn({"diff", "run/state/step-10", "straight/state/step-10"}), Succeeds());
}

std::string name_of(const testing::TestParamInfo<Interruption>& info) {
  const auto& [strategy, plugin, ranks, precision, architecture] = info.param;
  return strategy + "_" + plugin + "_on_" + std::to_string(ranks) + "_" + precision + "_" + architecture;
}

INSTANTIATE_TEST_SUITE_P(WholeGradients, ExactResumeTest,
                         Combine(Values("ddp", "zero1"), Values("ddp_full", "zero_sharded"), Values(1, 2, 3),
                                 Values("fp32"), Values("gpt2")),
                         name_of);
INSTANTIATE_TEST_SUITE_P(ShardedGradients, ExactResumeTest,
                         Values(Interruption{"zero2", "ddp_full", 2, "fp32", "llama"},
                                Interruption{"zero2", "zero_sharded", 3, "bf16", "gpt2"},
                                Interruption{"zero3", "ddp_full", 2, "bf16", "llama"},
                                Interruption{"zero3", "zero_sharded", 3, "fp32", "llama"}),
                         name_of);

using ResumeTest = TrainingTest;

TEST_F(ResumeTest, EndsTheSameAfterSigkill) {
  // Far too many steps to finish, so that the kill always finds the run at work.
  const Settings settings{"train.strategy=zero1", "train.steps=1000000"};
  Process killed = start({.ranks = 2, .settings = settings});
  killed.await_log("step 20/");
  kill(killed.children().at(1), SIGKILL);
  ASSERT_THAT(killed.wait(), ExitsWith(128 + SIGKILL));

  const int64_t end = std::ssize(column("run", "step")) + 5;
  ASSERT_THAT(train({.ranks = 2, .settings = settings, .stop_after = end}), AllOf(Succeeds(), Logs("state/step-")));
  ASSERT_THAT(train({.dir = "straight", .ranks = 2, .settings = settings, .stop_after = end}), Succeeds());
  EXPECT_EQ(metrics("run"), metrics("straight"));
  EXPECT_THAT(cairn({"diff", "run/state/latest", "straight/state/latest"}), Succeeds());
}

TEST_F(ResumeTest, EndsTheSameAfterManyStopsWhenCountingEpochs) {
  const Settings settings{"train={epochs=3}", "checkpoint.state.every={epochs=1}"};
  ASSERT_THAT(train({.dir = "straight", .settings = settings}), Succeeds());
  EXPECT_THAT(checkpoints("straight/state"), ElementsAre("step-12", "step-4", "step-8"));
  for (const int64_t step : {1, 4, 9}) ASSERT_THAT(train({.settings = settings, .stop_after = step}), Succeeds());
  ASSERT_THAT(train({.settings = settings}), Succeeds());
  EXPECT_EQ(metrics("run"), metrics("straight"));
}

TEST_F(ResumeTest, TrainsNothingWhenAlreadyFarEnough) {
  ASSERT_THAT(train({.stop_after = 6}), Succeeds());
  EXPECT_THAT(train({.stop_after = 6}), AllOf(Succeeds(), Logs("already at step 6")));
  EXPECT_EQ(column("run", "step").size(), 6);

  ASSERT_THAT(train({}), Succeeds());
  const std::string finished = metrics("run");
  EXPECT_THAT(train({}), AllOf(Succeeds(), Logs("nothing to train")));
  EXPECT_EQ(metrics("run"), finished);
  EXPECT_THAT(checkpoints("run/state"), ElementsAre("step-10", "step-4", "step-6", "step-8"));
}

TEST_F(ResumeTest, LetsAnEditedConfigWinAndSaysWhatChanged) {
  ASSERT_THAT(train({.stop_after = 1}), Succeeds());
  std::string corpus = read_file(folder_ / "corpus.txt");
  corpus.back() = '!';
  write_file(folder_ / "corpus.txt", corpus);
  EXPECT_THAT(train({.settings = {"optimizer.lr=0.125"}, .stop_after = 2}),
              AllOf(Succeeds(), Logs("0.125"), Logs("contents")));
  EXPECT_THAT(column("run", "lr"), ElementsAre(0.005, 0.125));
}

TEST_F(ResumeTest, GoesOnFromItsOwnCheckpointOnceSeededByANamedOne) {
  ASSERT_THAT(train({.dir = "base"}), Succeeds());
  for (const std::string mode : {"train", "weights"}) {
    const Settings settings{"resume.from=base/state/step-4", "resume.mode=" + mode};
    ASSERT_THAT(train({.dir = mode + "-straight", .settings = settings}), Succeeds());
    ASSERT_THAT(train({.dir = mode, .settings = settings, .stop_after = 6}), Succeeds());
    EXPECT_THAT(train({.dir = mode, .settings = settings}), AllOf(Succeeds(), Logs(mode + "/state/step-6")));
    EXPECT_EQ(metrics(mode), metrics(mode + "-straight"));
    EXPECT_EQ(column(mode, "step").front(), mode == "train" ? 5 : 1);
  }
  EXPECT_THAT(cairn({"diff", "train/state/step-10", "base/state/step-10"}), Succeeds());
}

TEST_F(ResumeTest, EvaluationChangesNothingAndPicksTheBest) {
  write_file(folder_ / "held-out.txt", "81 stones, 4 stones, 169 stones, 25 stones");
  const Settings evaluating{"train.strategy=zero3", "eval={path='held-out.txt', every={steps=2}}",
                            "checkpoint.best={plugin='ddp_full', every={steps=2}, keep={best=1, metric='eval_loss'}}"};
  ASSERT_THAT(train({.dir = "plain", .ranks = 2, .settings = {"train.strategy=zero3"}}), Succeeds());
  ASSERT_THAT(train({.ranks = 2, .settings = evaluating}), Succeeds());
  EXPECT_EQ(column("run", "loss"), column("plain", "loss"));

  const std::vector<double> losses = column("run", "eval_loss");
  ASSERT_EQ(losses.size(), 5);
  const auto best_step = 2 * (std::ranges::min_element(losses) - losses.begin() + 1);
  EXPECT_THAT(checkpoints("run/best"), testing::Contains("step-" + std::to_string(best_step)));
  EXPECT_LE(checkpoints("run/best").size(), 2);
}

}  // namespace
}  // namespace cairn::test
