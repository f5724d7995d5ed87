// What configs/ ships works as it is.
#include "base/text.h"
#include "end_to_end/fixture.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;

/// The commands that the comment at the top of a config gives.
std::string commands_in(const fs::path& config) {
  std::string script = "set -e\n";
  for (const std::string& line : split(read_file(config), '\n')) {
    if (line.starts_with("#     ")) script += line.substr(1) + "\n";
  }
  return script;
}

class ShippedConfigTest : public TrainingTest, public testing::WithParamInterface<std::string> {};

TEST_P(ShippedConfigTest, LearnsByItsOwnInstructionsFromACopyOfTheFolder) {
  fs::copy(CAIRN_SOURCE_DIR "/configs", folder_ / "configs");
  const std::string script = R"(PATH="$0:$PATH"; )" + commands_in(folder_ / "configs" / (GetParam() + ".toml"));
  ASSERT_THAT(run({"sh", "-c", script, CAIRN_BUILD_DIR "/bin"}, folder_.path()),
              testing::AllOf(Succeeds(), testing::Not(Logs("warning"))));
  const std::vector<double> losses = column("runs/" + GetParam() + (GetParam() == "ddp_full" ? "/first" : ""), "loss");
  EXPECT_LT(losses.back(), 0.75 * losses.front());
}

INSTANTIATE_TEST_SUITE_P(Each, ShippedConfigTest,
                         testing::Values("ddp_full", "zero_sharded", "hf_export", "local_disks"),
                         [](const testing::TestParamInfo<std::string>& info) { return info.param; });

TEST(ShippedConfigsTest, AreAllRunBySomeTest) {
  std::vector<std::string> names = names_in(CAIRN_SOURCE_DIR "/configs");
  std::erase_if(names, [](const std::string& name) { return !name.ends_with(".toml"); });
  // finetune.toml needs the Hub, and is run by tests/interop/test_hub.py.
  EXPECT_THAT(names, testing::ElementsAre("ddp_full.toml", "demo.toml", "finetune.toml", "hf_export.toml",
                                          "local_disks.toml", "zero_sharded.toml"));
}

using DemoTest = TrainingTest;

TEST_F(DemoTest, LearnsIsKilledAndEndsWhereAnUninterruptedRunDoes) {
  const Command demo = Command{CAIRN_SOURCE_DIR "/configs/demo.sh"} + cairn_command({folder_.path()});
  ASSERT_THAT(run(demo, folder_.path()), Succeeds());
  const std::vector<double> losses = column("killed", "loss");
  EXPECT_LT(losses.back(), 0.6 * losses.front());
  EXPECT_TRUE(exists(folder_ / "killed/metrics.dropped.jsonl")) << "the kill cost no steps";
  EXPECT_TRUE(exists(folder_ / "model/model.safetensors"));
}

}  // namespace
}  // namespace cairn::test
