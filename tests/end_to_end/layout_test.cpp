// Any checkpoint loads into any world size and strategy.
#include <tuple>

#include "end_to_end/fixture.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::DoubleNear;
using testing::Pointwise;
using testing::Values;

const Settings kNoDropout{"model.dropout=0"};

/// Strategy, plugin and precision.
using Scenario = std::tuple<std::string, std::string, std::string>;

class WorldSizeTest : public TrainingTest, public testing::WithParamInterface<Scenario> {};

TEST_P(WorldSizeTest, StateSurvivesFourThenThreeThenOneThenTwoRanks) {
  const auto& [strategy, plugin, precision] = GetParam();
  const Settings settings{"train.steps=4", "train.strategy=" + strategy, "checkpoint.state.plugin=" + plugin,
                          "train.precision=" + precision};
  ASSERT_THAT(train({.dir = "on4", .ranks = 4, .settings = settings}), Succeeds());
  // With no steps left, each of these runs loads the state into its own layout and saves it from there.
  std::string checkpoint = "on4/state/step-4";
  for (const int ranks : {3, 1, 2}) {
    const std::string dir = "on" + std::to_string(ranks);
    ASSERT_THAT(train({.dir = dir, .ranks = ranks, .settings = settings + Settings{"resume.from=" + checkpoint}}),
                Succeeds());
    checkpoint = dir + "/state/step-4";
  }
  EXPECT_THAT(cairn({"diff", "on4/state/step-4", checkpoint}), Succeeds());
}

INSTANTIATE_TEST_SUITE_P(Every, WorldSizeTest,
                         testing::Combine(Values("ddp", "zero1", "zero2", "zero3"), Values("ddp_full", "zero_sharded"),
                                          Values("fp32", "bf16")),
                         [](const testing::TestParamInfo<Scenario>& info) {
                           return std::get<0>(info.param) + "_" + std::get<1>(info.param) + "_" +
                                  std::get<2>(info.param);
                         });

using LayoutTest = TrainingTest;

TEST_F(LayoutTest, TrainingGoesOnAcrossWorldSizesAndStrategies) {
  ASSERT_THAT(train({.dir = "straight", .settings = kNoDropout}), Succeeds());
  const std::vector<std::tuple<int, std::string, int64_t>> legs{
      {4, "zero3", 4}, {3, "ddp", 6}, {1, "zero1", 7}, {2, "zero2", 10}};
  for (const auto& [ranks, strategy, last_step] : legs) {
    const Settings settings = kNoDropout + Settings{"train.strategy=" + strategy};
    ASSERT_THAT(train({.ranks = ranks, .settings = settings, .stop_after = last_step}), Succeeds());
  }
  EXPECT_EQ(samples("run"), samples("straight"));
  EXPECT_THAT(column("run", "loss"), Pointwise(DoubleNear(1e-4), column("straight", "loss")));
  EXPECT_THAT(column("run", "grad_norm"), Pointwise(DoubleNear(1e-3), column("straight", "grad_norm")));
}

TEST_F(LayoutTest, TheSampleOrderGoesOnWithAnotherBatchSize) {
  ASSERT_THAT(train({.dir = "straight", .settings = {"train.epochs=2"}}), Succeeds());
  ASSERT_THAT(train({.settings = {"train.epochs=2"}, .stop_after = 2}), Succeeds());
  ASSERT_THAT(train({.ranks = 2, .settings = {"train.epochs=2", "data.batch_size=9"}}), Succeeds());
  EXPECT_EQ(samples("run"), samples("straight"));
}

TEST_F(LayoutTest, EachRankDropsOutDifferently) {
  // All samples are the same, so a second rank changes the mean loss only if its dropout differs.
  write_file(folder_ / "corpus.txt", std::string(100, 'a'));
  ASSERT_THAT(train({.dir = "one", .settings = {"train.steps=1", "data.batch_size=1"}}), Succeeds());
  ASSERT_THAT(train({.dir = "two", .ranks = 2, .settings = {"train.steps=1", "data.batch_size=2"}}), Succeeds());
  EXPECT_THAT(column("two", "loss").at(0), testing::Not(DoubleNear(column("one", "loss").at(0), 1e-5)));
}

TEST_F(LayoutTest, EveryStrategyStartsFromAndExportsTheSameWeights) {
  const Settings settings{"train.steps=0", "checkpoint={export={plugin='hf_export'}}"};
  ASSERT_THAT(train({.dir = "alone", .settings = settings}), Succeeds());
  for (const std::string strategy : {"ddp", "zero1", "zero2", "zero3"}) {
    ASSERT_THAT(train({.dir = strategy, .ranks = 3, .settings = settings + Settings{"train.strategy=" + strategy}}),
                Succeeds());
    EXPECT_THAT(cairn({"diff", "alone/export/step-0", strategy + "/export/step-0"}), Succeeds()) << strategy;
  }
}

TEST_F(LayoutTest, LoadingWeightsAloneRefreshesTheMasters) {
  const Settings exporting{"checkpoint.export.plugin=hf_export", "train.precision=bf16"};
  ASSERT_THAT(train({.dir = "base", .settings = exporting}), Succeeds());
  // With no learning rate, a step writes the masters back over the weights and changes nothing else.
  const Settings idle = exporting + Settings{"resume={from='base/export/step-10', mode='weights'}", "optimizer.lr=0",
                                             "train.steps=1", "train.strategy=zero3"};
  ASSERT_THAT(train({.ranks = 2, .settings = idle}), Succeeds());
  EXPECT_THAT(cairn({"diff", "base/export/step-10", "run/export/step-1"}), Succeeds());

  EXPECT_THAT(train({.dir = "refused", .settings = {"resume.from=base/export/step-10"}}),
              AllOf(testing::Not(Succeeds()), Logs("weights")));
}

TEST_F(LayoutTest, AConvertedCheckpointResumesExactly) {
  const Settings zero{"train.strategy=zero1"};
  ASSERT_THAT(train({.dir = "base", .ranks = 2, .settings = zero}), Succeeds());
  ASSERT_THAT(cairn({"convert", "base/state/step-4", "merged", "--plugin", "ddp_full"}), Succeeds());
  ASSERT_THAT(cairn({"convert", "merged", "spread", "--plugin", "zero_sharded", "--world-size", "3"}), Succeeds());
  ASSERT_THAT(train({.ranks = 2, .settings = zero + Settings{"resume.from=spread"}}), Succeeds());
  EXPECT_THAT(cairn({"diff", "base/state/step-10", "run/state/step-10"}), Succeeds());
}

}  // namespace
}  // namespace cairn::test
