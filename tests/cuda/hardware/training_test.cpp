// `cairn train` on GPUs.
#include "cuda/hardware/presence.h"
#include "end_to_end/fixture.h"

namespace cairn::test {
namespace {

using testing::AllOf;

struct GpuRun {
  std::string name;
  int ranks;
  Settings settings;
};

class GpuTrainingTest : public TrainingTest, public testing::WithParamInterface<GpuRun> {
 protected:
  void SetUp() override {
    if (count_gpus() == 0) GTEST_SKIP() << kNoGpu;
    if (count_gpus() < GetParam().ranks) GTEST_SKIP() << "this needs " << GetParam().ranks << " GPUs";
  }

  Outcome train_on(const std::string& device, const std::string& dir, std::optional<int64_t> stop_after = {},
                   const Settings& more = {}) const {
    // Heads of 16 dimensions, which the fused attention kernels take.
    const Settings common{"train.device=" + device, "model.hidden_size=64"};
    return train({dir, GetParam().ranks, common + GetParam().settings + more, stop_after});
  }
};

TEST_P(GpuTrainingTest, ResumesExactly) {
  ASSERT_THAT(train_on("auto", "straight"), AllOf(Succeeds(), Logs("on CUDA")));
  ASSERT_THAT(train_on("cuda", "run", 6), Succeeds());
  ASSERT_THAT(train_on("cuda", "run"), AllOf(Succeeds(), Logs("step-6")));
  EXPECT_EQ(column("run", "loss"), column("straight", "loss"));
  EXPECT_THAT(cairn({"diff", "run/state/step-10", "straight/state/step-10"}), Succeeds());
}

TEST_P(GpuTrainingTest, ABackgroundSaveEqualsABlockingOne) {
  for (const std::string mode : {"sync", "async", "overlap"}) {
    ASSERT_THAT(train_on("cuda", mode, {}, {"checkpoint.state.mode=" + mode}), Succeeds());
  }
  EXPECT_THAT(cairn({"diff", "async/state/step-8", "sync/state/step-8"}), Succeeds());
  EXPECT_THAT(cairn({"diff", "overlap/state/step-8", "sync/state/step-8"}), Succeeds());
}

TEST_P(GpuTrainingTest, MovesBetweenCpusAndGpus) {
  const Settings exact{"model.dropout=0", "train.precision=fp32"};
  ASSERT_THAT(train_on("cpu", "straight", {}, exact), Succeeds());
  ASSERT_THAT(train_on("cpu", "run", 3, exact), Succeeds());
  ASSERT_THAT(train_on("cuda", "run", 6, exact), AllOf(Succeeds(), Logs("from cpu to cuda")));
  ASSERT_THAT(train_on("cpu", "run", {}, exact), AllOf(Succeeds(), Logs("from cuda to cpu")));
  EXPECT_THAT(column("run", "loss"), testing::Pointwise(testing::DoubleNear(1e-2), column("straight", "loss")));
}

INSTANTIATE_TEST_SUITE_P(
    On, GpuTrainingTest,
    testing::Values(
        GpuRun{"OneGpu", 1, {}},
        GpuRun{"OneGpuZero3Bf16",
               1,
               {"train.strategy=zero3", "train.precision=bf16", "model.architecture=llama", "model.kv_heads=2"}},
        GpuRun{"TwoGpusDdp", 2, {"checkpoint.state.plugin=ddp_full"}},
        GpuRun{"TwoGpusZero1Gathered", 2, {"train.strategy=zero1", "checkpoint.state.plugin=ddp_full"}},
        GpuRun{"TwoGpusZero3Bf16", 2, {"train.strategy=zero3", "train.precision=bf16", "model.architecture=llama"}}),
    [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace cairn::test
