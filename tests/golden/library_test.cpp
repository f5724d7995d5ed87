// A loop of one's own goes on from what a release stored of it, as if it had never stopped.
#include <gmock/gmock.h>

#include "golden/golden.h"
#include "golden/library_loop.h"
#include "golden/loader_loop.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

class GoldenLibraryRun : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Resumable, GoldenLibraryRun, testing::Values("ddp_full", "zero_sharded"),
                         [](const auto& info) { return info.param; });

TEST_P(GoldenLibraryRun, EndsWhereALoopWithNoCheckpointsDoes) {
  constexpr int64_t kSteps = 6;
  const Golden golden;
  Config config = Config::load(golden / "library.toml");
  config.dir = golden / "library";
  for (const Stream& stream : config.streams) {
    if (stream.id != GetParam()) remove_all(golden / "library" / stream.id);
  }

  at::manual_seed(kLibrarySeed + 1);
  run_library_loop(config, kSteps, [](LibraryLoop& resumed, const Start& start) {
    EXPECT_EQ(Progress(start), (Progress{.step = 3, .epoch_step = 3, .episode = 3})) << "step 4 is abandoned";
    LibraryLoop straight(resumed.rank);
    for (int64_t step = 0; step < kSteps; ++step) straight.step();
    EXPECT_EQ(resumed.values(), straight.values());
    // Kernels round differently from one CPU to the next.
    for (size_t i = 0; i < straight.tensors().size(); ++i) {
      EXPECT_TRUE(resumed.tensors()[i].allclose(straight.tensors()[i], 1e-5, 1e-5)) << "tensor " << i;
    }
  });
  const at::Tensor drawn = at::randint(1000, {8});
  at::manual_seed(kLibrarySeed);
  EXPECT_TRUE(drawn.equal(at::randint(1000, {8})));
}

TEST(GoldenPythonRun, ResumesInLibTorchWithItsOptimizer) {
  const Golden golden("1.3");
  torch::nn::Module model;
  const at::Tensor weight = model.register_parameter("weight", at::zeros({3, 4}));
  torch::optim::AdamW optimizer(model.parameters(), torch::optim::AdamWOptions(0.5).weight_decay(0));
  Checkpointer checkpoints(Config{.resume = {.from = golden / "model/state/step-1"}});
  checkpoints.track("default", model, optimizer);
  EXPECT_EQ(checkpoints.resume().step, 1);

  // make_python_run.py made one step from these weights, which were their own gradients.
  const at::Tensor first = at::arange(1.0, 13.0).view({3, 4});
  const auto& state = static_cast<torch::optim::AdamWParamState&>(*optimizer.state().at(weight.unsafeGetTensorImpl()));
  EXPECT_TRUE(weight.allclose(first - 0.5));
  EXPECT_TRUE(state.exp_avg().allclose(0.1 * first));
  EXPECT_EQ(state.step(), 1);
  EXPECT_EQ(optimizer.param_groups()[0].options().get_lr(), 0.25);
}

TEST(GoldenMergedRun, HasDivergedAndGoesOnFromEitherHistoryInMidEpoch) {
  constexpr int64_t kSteps = 11;
  LoaderLoop straight;
  straight.train({}, kSteps);
  for (const int64_t step : {6, 7}) {
    const Golden golden("1.1");
    Config config = loader_loop_config(golden / "merged");
    EXPECT_THAT([&] { LoaderLoop().train(config, kSteps); }, Fails(Error::Kind::usage, "diverged", "step-6", "step-7"));
    config.resume.from = golden / "merged/saves" / ("step-" + std::to_string(step));
    LoaderLoop resumed;
    EXPECT_EQ(resumed.train(config, kSteps), step);
    EXPECT_TRUE(resumed.seen.equal(straight.seen));
    EXPECT_EQ(resumed.sgd.param_groups()[0].options().get_lr(), straight.sgd.param_groups()[0].options().get_lr());
    EXPECT_TRUE(resumed.weight.allclose(straight.weight, 1e-5, 1e-5));
  }
}

}  // namespace
}  // namespace cairn::test
