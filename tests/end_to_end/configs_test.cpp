// What configs/ ships works as it is.
#include "end_to_end/fixture.h"

namespace cairn::test {
namespace {

class ShippedConfigTest : public TrainingTest, public testing::WithParamInterface<std::string> {};

TEST_P(ShippedConfigTest, Learns) {
  const Command command = cairn_command({"train", "configs/" + GetParam() + ".toml", "--set", "train.threads=1",
                                         "--set", "run.dir=" + (folder_ / "run").string()});
  ASSERT_THAT(run(command, CAIRN_SOURCE_DIR), testing::AllOf(Succeeds(), testing::Not(Logs("warning"))));
  const std::vector<double> losses = column("run", "loss");
  EXPECT_LT(losses.back(), 0.75 * losses.front());
}

INSTANTIATE_TEST_SUITE_P(Each, ShippedConfigTest, testing::Values("ddp_full", "zero_sharded", "hf_export"),
                         [](const testing::TestParamInfo<std::string>& info) { return info.param; });

using DemoTest = TrainingTest;

TEST_F(DemoTest, LearnsIsKilledAndEndsWhereAnUninterruptedRunDoes) {
  const Command demo = Command{CAIRN_SOURCE_DIR "/configs/demo.sh"} + cairn_command({folder_.path()});
  ASSERT_THAT(run(demo), Succeeds());
  const std::vector<double> losses = column("killed", "loss");
  EXPECT_LT(losses.back(), 0.6 * losses.front());
  EXPECT_TRUE(exists(folder_ / "killed/metrics.dropped.jsonl")) << "the kill cost no steps";
  EXPECT_TRUE(exists(folder_ / "model/model.safetensors"));
}

}  // namespace
}  // namespace cairn::test
