#include "parallel/gpu_choice.h"

#include <cstdlib>

#include "support/errors.h"

namespace cairn::trainer {
namespace {

using test::Fails;

auto choosing(DeviceChoice choice, const GpuCensus& census) {
  return [=] { uses_gpus(choice, census); };
}

TEST(GpuChoice, AutoTakesGpusIfEveryRankHasOneAndCpusIfNoneHas) {
  EXPECT_TRUE(uses_gpus(DeviceChoice::automatic, {{2, 2, 1}, {0, 1, 0}}));
  EXPECT_FALSE(uses_gpus(DeviceChoice::automatic, {{0, 0}, {0, 1}}));
  EXPECT_FALSE(uses_gpus(DeviceChoice::automatic, {{kNoCudaInLibTorch}, {0}}));
  EXPECT_FALSE(uses_gpus(DeviceChoice::cpu, {{8}, {0}}));
}

TEST(GpuChoice, ARankWithoutAGpuIsNamedWithTheCause) {
  constexpr auto kUsage = Error::Kind::usage;
  EXPECT_THAT(choosing(DeviceChoice::cuda, {{kNoCudaInLibTorch}, {0}}), Fails(kUsage, "LibTorch has no CUDA"));
  EXPECT_THAT(choosing(DeviceChoice::cuda, {{0}, {0}}), Fails(kUsage, "rank 0 finds no GPU"));
  EXPECT_THAT(choosing(DeviceChoice::automatic, {{1, 0}, {0, 0}}), Fails(kUsage, "rank 1 finds no GPU"));
  EXPECT_THAT(choosing(DeviceChoice::automatic, {{1, 1}, {0, 1}}), Fails(kUsage, "rank 1 needs GPU 1", "sees 1 GPU"));
}

TEST(GpuChoice, TheLocalRankComesFromTheLauncher) {
  setenv("LOCAL_RANK", "3", 1);
  EXPECT_EQ(local_rank(11), 3);
  setenv("LOCAL_RANK", "-1", 1);
  EXPECT_THAT([] { local_rank(11); }, Fails(Error::Kind::usage, "LOCAL_RANK", "'-1'"));
  unsetenv("LOCAL_RANK");
  EXPECT_EQ(local_rank(11), 11);
}

}  // namespace
}  // namespace cairn::trainer
