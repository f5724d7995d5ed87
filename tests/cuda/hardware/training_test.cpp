// `cairn train` on GPUs.
#include "cuda/hardware/device_and_mode.h"
#include "cuda/hardware/presence.h"
#include "end_to_end/fixture.h"

namespace cairn::test {
namespace {

using testing::AllOf;

struct GpuRun {
  std::string name;
  int ranks;
  Settings settings;
  std::string device = "cuda";
};

/// Heads of 16 dimensions, which the fused attention kernels take.
Settings settings_for(const std::string& device) { return {"train.device=" + device, "model.hidden_size=64"}; }

class TrainerResumeTest : public TrainingTest, public testing::WithParamInterface<DeviceAndMode> {};

// From a save that training went on past, since the save of a stop blocks in any mode.
TEST_P(TrainerResumeTest, IsExact) {
  if (GetParam().device == "cuda" && count_gpus() == 0) GTEST_SKIP() << kNoGpu;
  const Settings settings = settings_for(GetParam().device) + Settings{"checkpoint.state.mode=" + GetParam().mode_name};
  ASSERT_THAT(train({"straight", 1, settings}), Succeeds());
  ASSERT_THAT(train({"run", 1, settings + Settings{"resume.from=straight/state/step-4"}}),
              AllOf(Succeeds(), Logs("at step 4")));
  const std::vector<double> losses = column("straight", "loss");
  ASSERT_EQ(losses.size(), 10);
  EXPECT_EQ(column("run", "loss"), std::vector(losses.begin() + 4, losses.end()));
  EXPECT_THAT(cairn({"diff", "run/state/step-10", "straight/state/step-10"}), Succeeds());
}

INSTANTIATE_TEST_SUITE_P(On, TrainerResumeTest, every_device_and_mode(), name_of_device_and_mode);

class GpuTrainingTest : public TrainingTest, public testing::WithParamInterface<GpuRun> {
 protected:
  void SetUp() override {
    if (GetParam().device == "cpu") return;
    if (count_gpus() == 0) GTEST_SKIP() << kNoGpu;
    if (count_gpus() < GetParam().ranks) GTEST_SKIP() << "this needs " << GetParam().ranks << " GPUs";
  }

  Outcome train_on(const std::string& device, const std::string& dir, std::optional<int64_t> stop_after = {},
                   const Settings& more = {}) const {
    return train({dir, GetParam().ranks, settings_for(device) + GetParam().settings + more, stop_after});
  }
};

TEST_P(GpuTrainingTest, ResumesExactly) {
  const bool on_gpus = GetParam().device == "cuda";
  ASSERT_THAT(train_on(on_gpus ? "auto" : "cpu", "straight"), AllOf(Succeeds(), Logs(on_gpus ? "on CUDA" : "thread")));
  ASSERT_THAT(train_on(GetParam().device, "run", 6), Succeeds());
  ASSERT_THAT(train_on(GetParam().device, "run"), AllOf(Succeeds(), Logs("step-6")));
  EXPECT_EQ(column("run", "loss"), column("straight", "loss"));
  EXPECT_THAT(cairn({"diff", "run/state/step-10", "straight/state/step-10"}), Succeeds());
}

TEST_P(GpuTrainingTest, ABackgroundSaveEqualsABlockingOne) {
  for (const std::string mode : {"sync", "async", "overlap"}) {
    ASSERT_THAT(train_on(GetParam().device, mode, {}, {"checkpoint.state.mode=" + mode}), Succeeds());
  }
  // These have the state of every generator, so they differ if the seed leaves one out.
  const auto rank_values = [&](const std::string& dir) {
    return read_file(folder_ / dir / "state/step-8/cairn/ranks/0.json");
  };
  for (const std::string mode : {"async", "overlap"}) {
    EXPECT_THAT(cairn({"diff", mode + "/state/step-8", "sync/state/step-8"}), Succeeds());
    EXPECT_TRUE(rank_values(mode) == rank_values("sync")) << mode;
  }
}

TEST_P(GpuTrainingTest, MovesBetweenCpusAndGpus) {
  if (count_gpus() == 0) GTEST_SKIP() << kNoGpu;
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
        GpuRun{"Cpus", 1, {"train.strategy=zero3", "train.precision=bf16"}, "cpu"}, GpuRun{"OneGpu", 1, {}},
        GpuRun{"OneGpuZero3Bf16",
               1,
               {"train.strategy=zero3", "train.precision=bf16", "model.architecture=llama", "model.kv_heads=2"}},
        GpuRun{"TwoGpusDdp", 2, {"checkpoint.state.plugin=ddp_full"}},
        GpuRun{"TwoGpusZero1Gathered", 2, {"train.strategy=zero1", "checkpoint.state.plugin=ddp_full"}},
        GpuRun{"TwoGpusZero3Bf16", 2, {"train.strategy=zero3", "train.precision=bf16", "model.architecture=llama"}}),
    [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace cairn::test
