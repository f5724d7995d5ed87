// The collectives that the trainer asks of NCCL, on one rank. Gloo takes the same calls on CPUs.
#include <torch/types.h>

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "cairn/ranks.h"
#include "cuda/hardware/presence.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

void expect_collectives_to_keep_a_lone_ranks_values(c10d::Backend& group, at::Device device) {
  for (const at::ScalarType dtype : {at::kFloat, at::kBFloat16}) {
    at::Tensor mine = at::randn({100'003}, device).to(dtype);
    std::vector<at::Tensor> summed{mine.clone()};
    at::Tensor gathered = at::zeros_like(mine);
    at::Tensor scattered = at::zeros_like(mine);
    group.allreduce(summed)->wait();
    group._allgather_base(gathered, mine)->wait();
    group._reduce_scatter_base(scattered, mine)->wait();
    for (const at::Tensor& result : {summed[0], gathered, scattered}) EXPECT_TRUE(at::equal(result, mine)) << dtype;
  }
}

TEST(NcclTest, OneRankRunsTheTrainersCollectivesAndEndsEitherWay) {
  if (count_gpus() == 0) GTEST_SKIP() << kNoGpu;
  const at::Device gpu(at::kCUDA, 0);
  for (const bool in_good_order : {true, false}) {
    const auto nccl = connect_nccl({}, "test", gpu, /*timeout=*/60);
    EXPECT_EQ(nccl->getBackendName(), "nccl");
    expect_collectives_to_keep_a_lone_ranks_values(*nccl, gpu);
    in_good_order ? nccl->shutdown() : nccl->abort();
  }
}

TEST(NcclTest, TheSameCallsWorkWithGlooOnCpus) {
  expect_collectives_to_keep_a_lone_ranks_values(*connect_gloo({}, "test"), at::kCPU);
}

// connect_nccl() looks at the ranks only once it has NCCL, and has found that its header is LibTorch's.
TEST(NcclTest, IsBuiltWithLibTorchsOwnHeaderAndAsksSeveralRanksForAStore) {
  EXPECT_THAT([] { connect_nccl({.world_size = 2}, "test", {at::kCUDA, 0}); },
              Fails(Error::Kind::usage, "set Ranks::store"));
}

}  // namespace
}  // namespace cairn::test
