// Runs of `cairn train` with train.freeze.
#include <nlohmann/json.hpp>

#include "end_to_end/fixture.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;
using testing::Pointwise;

const Settings kFrozenBase{"train.freeze=['*.w?e.*', '*.h.0.*', '*.h.1.mlp.*']"};
const std::string kFrozenWeight = "transformer.h.0.mlp.c_fc.weight";
const std::string kTrainedWeight = "transformer.h.1.attn.c_attn.weight";

class FreezeTest : public TrainingTest {
 protected:
  /// What a checkpoint stores beside a weight.
  std::vector<std::string> slots(const std::string& checkpoint, const std::string& name) const {
    const auto manifest = nlohmann::json::parse(read_file(folder_ / checkpoint / "cairn.json"));
    std::vector<std::string> found;
    for (const auto& tensor : manifest.at("catalog").at("tensors")) {
      if (tensor.at("name") == name && tensor.contains("slot")) found.push_back(tensor.at("slot"));
    }
    return found;
  }
};

TEST_F(FreezeTest, ABf16FineTuneOfAnFp32FolderResumesExactlyAndMovesToOtherLayouts) {
  const Settings exporting{"checkpoint.export.plugin=hf_export", "checkpoint.export.options.compression=none"};
  ASSERT_THAT(train({.dir = "base", .settings = exporting + Settings{"train.steps=1"}}), Succeeds());
  const Settings settings = kFrozenBase + Settings{"resume={from='base/export/step-1', mode='weights'}",
                                                   "train.precision=bf16", "train.strategy=zero3"};
  ASSERT_THAT(train({.dir = "straight", .ranks = 3, .settings = settings}), AllOf(Succeeds(), Logs("frozen")));
  ASSERT_THAT(train({.ranks = 3, .settings = settings, .stop_after = 6}), Succeeds());
  ASSERT_THAT(train({.ranks = 3, .settings = settings}), AllOf(Succeeds(), Logs("step-6")));
  EXPECT_EQ(metrics("run"), metrics("straight"));
  EXPECT_THAT(slots("run/state/step-10", kFrozenWeight), IsEmpty());
  EXPECT_THAT(slots("run/state/step-10", kTrainedWeight), ElementsAre("exp_avg", "exp_avg_sq", "master"));

  // With no steps left, this loads the state into its own layout and saves it from there.
  const Settings moved{"resume={from='run/state/step-10'}", "train.strategy=zero1", "checkpoint.state.plugin=ddp_full"};
  ASSERT_THAT(train({.dir = "moved", .ranks = 2, .settings = settings + moved}), Succeeds());
  EXPECT_THAT(cairn({"diff", "moved/state/step-10", "straight/state/step-10"}), Succeeds());
  EXPECT_THAT(cairn({"diff", "run/state/step-4", "run/state/step-10"}),
              AllOf(Prints("transformer.h.1.attn"), Not(Prints("transformer.h.0")), Not(Prints("wte"))));
}

TEST_F(FreezeTest, TrainingGoesOnAcrossStrategiesThoughARankHasNoSamples) {
  // A pass over no samples never uses the keys' projection, which is all that the first block trains.
  const Settings settings{"model.architecture=llama", "model.dropout=0", "data.micro_batch_size=1",
                          "train.freeze=['*embed*', '*.0.mlp.*', '*.0.*norm*', '*.0.*.[qvo]_proj.*']"};
  ASSERT_THAT(train({.dir = "straight", .settings = settings}), Succeeds());
  int64_t last_step = 1;
  for (const std::string strategy : {"zero3", "zero2", "ddp"}) {
    const Settings leg = settings + Settings{"train.strategy=" + strategy};
    ASSERT_THAT(train({.ranks = 2, .settings = leg, .stop_after = last_step += 3}), Succeeds());
  }
  EXPECT_THAT(column("run", "loss"), Pointwise(DoubleNear(1e-4), column("straight", "loss")));
  EXPECT_THAT(column("run", "grad_norm"), Pointwise(DoubleNear(1e-3), column("straight", "grad_norm")));
}

TEST_F(FreezeTest, AResumeThatFreezesMoreDropsThatOptimizerState) {
  const Settings settings{"train.precision=bf16", "train.strategy=zero2"};
  ASSERT_THAT(train({.settings = settings, .stop_after = 4}), Succeeds());
  ASSERT_THAT(train({.ranks = 2, .settings = settings + kFrozenBase}), AllOf(Succeeds(), Logs("freeze has changed")));
  EXPECT_THAT(slots("run/state/step-10", kFrozenWeight), IsEmpty());
}

TEST_F(FreezeTest, AParameterThatIsUnfrozenCountsItsOwnUpdatesFromThere) {
  ASSERT_THAT(train({.dir = "base", .settings = kFrozenBase, .stop_after = 4}), Succeeds());
  const Settings unfrozen{"resume.from=base/state/step-4"};
  ASSERT_THAT(train({.dir = "straight", .settings = unfrozen}), AllOf(Succeeds(), Logs("freeze has changed")));
  ASSERT_THAT(train({.settings = unfrozen, .stop_after = 6}), Succeeds());
  ASSERT_THAT(train({.settings = unfrozen}), Succeeds());
  EXPECT_THAT(cairn({"diff", "run/state/step-10", "straight/state/step-10"}), Succeeds());
  EXPECT_THAT(slots("run/state/step-10", kFrozenWeight), ElementsAre("exp_avg", "exp_avg_sq", "step"));
  EXPECT_THAT(slots("run/state/step-10", kTrainedWeight), ElementsAre("exp_avg", "exp_avg_sq"));
}

TEST_F(FreezeTest, APatternThatMatchesNothingStopsEveryRankWithASuggestion) {
  EXPECT_THAT(train({.ranks = 2, .settings = {"train.freeze=transformer.h.0"}}),
              AllOf(ExitsWith(2), Logs("Did you mean 'transformer.h.0.*'?")));
}

}  // namespace
}  // namespace cairn::test
