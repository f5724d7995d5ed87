#include <nlohmann/json.hpp>

#include "cairn/layout.h"
#include "examples/fixture.h"

namespace cairn::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;

constexpr const char* kProgram = CAIRN_BUILD_DIR "/examples/hybrid";
constexpr Mesh kTwoByTwo{.tensor = 2, .pipeline = 2};
/// Meshes add the same numbers in different orders. The losses are around 0.1.
constexpr double kRounding = 1e-5;

class Hybrid : public ExampleTest {
 protected:
  Outcome hybrid(const std::string& verb, const Mesh& mesh, const Command& arguments) const {
    Command command{kProgram, verb, std::to_string(mesh.tensor), std::to_string(mesh.pipeline)};
    command.insert(command.end(), arguments.begin(), arguments.end());
    return Job(mesh.size(), command, folder_.path()).wait();
  }

  Outcome train(const Mesh& mesh, const std::string& dir, int steps, Command settings = {}) const {
    settings.insert(settings.begin(),
                    {CAIRN_SOURCE_DIR "/host/examples/hybrid/run.toml", std::to_string(steps), "run.dir=" + dir});
    Outcome outcome = hybrid("train", mesh, settings);
    EXPECT_EQ(outcome.status, 0) << outcome;
    return outcome;
  }

  /// The ranks that wrote any tensor.
  std::set<int> writers(const std::string& checkpoint) const {
    std::set<int> ranks;
    for (auto& [key, tensor] : stored(checkpoint, "network/")) ranks.merge(tensor.writers);
    return ranks;
  }
};

TEST_F(Hybrid, TrainsOnTwoByTwoAsOneProcessDoes) {
  const std::vector<double> losses = printed(train(kTwoByTwo, "mesh", 15), "step");

  ASSERT_EQ(losses.size(), 15);
  EXPECT_LT(losses.back(), losses.front() / 4);
  EXPECT_THAT(losses, Pointwise(DoubleNear(kRounding), printed(train({}, "alone", 15), "step")));

  const std::string checkpoint = "mesh/state/step-15";
  EXPECT_EQ(inspect(checkpoint).at("mesh"),
            (nlohmann::json{{"data", 1}, {"tensor", 2}, {"pipeline", 2}, {"sharding", 1}}));
  const auto tensors = stored(checkpoint, "network/");
  EXPECT_THAT(tensors.at("block0.up").writers, ElementsAre(0, 1));
  EXPECT_THAT(tensors.at("block3.down:exp_avg").writers, ElementsAre(2, 3));
  EXPECT_EQ(tensors.at("block0.up").elements, 30 * 8);
  EXPECT_EQ(tensors.at("block0.down_bias").elements, 8) << "both tensor ranks hold it, and one should write it";
}

TEST_F(Hybrid, ResumesOnOtherMeshes) {
  const std::vector<double> losses = printed(train(kTwoByTwo, "first", 14), "step");
  ASSERT_EQ(losses.size(), 14);
  const std::vector<double> later_losses(losses.begin() + 10, losses.end());

  const std::map<std::string, Mesh> meshes{
      {"1x1", {}}, {"4x1", {.tensor = 4}}, {"1x2", {.pipeline = 2}}, {"1x2-twice", {.data = 2, .pipeline = 2}}};
  for (const auto& [dir, mesh] : meshes) {
    SCOPED_TRACE(dir);
    // With no step left to take, the run saves just what it has loaded.
    const Command from_first{"resume.from=first/state/step-10"};
    train(mesh, dir, 10, from_first);
    EXPECT_EQ(inspect(dir + "/state/step-10").at("world_size"), mesh.size());
    EXPECT_TRUE(identical("first/state/step-10", dir + "/state/step-10"));
    EXPECT_THAT(printed(train(mesh, dir, 14, from_first), "step"), Pointwise(DoubleNear(kRounding), later_losses));
  }
}

TEST_F(Hybrid, InfersUnderAnotherSplitFromTheWeightsAlone) {
  const std::vector<double> trained = printed(train(kTwoByTwo, "run", 10), "held-out");
  ASSERT_EQ(trained.size(), 1);
  for (const char* rank : {"0", "1", "2", "3"}) {
    const std::string file = std::string("optim-rank") + rank + "-shard0.safetensors";
    ASSERT_TRUE(std::filesystem::remove(folder_ / "run/state/step-10/network" / file));
  }

  const Outcome outcome = hybrid("infer", {.tensor = 3}, {"run/state/latest"});

  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(printed(outcome, "held-out"), Pointwise(DoubleNear(kRounding), trained));
  EXPECT_THAT(names_in(folder_.path()), ElementsAre("run"));
}

TEST_F(Hybrid, ReplicasShareTheWritingUnlessToldNotTo) {
  // The first replica is ranks 0 and 2.
  const Mesh mesh{.data = 2, .pipeline = 2};
  train(mesh, "run", 10,
        {"checkpoint.first.plugin=zero_sharded", "checkpoint.first.options.writers=rank0",
         "checkpoint.whole.plugin=ddp_full", "checkpoint.whole.options.writers=rank0"});

  EXPECT_THAT(writers("run/state/step-10"), ElementsAre(0, 1, 2, 3));
  for (const char* checkpoint : {"run/first/step-10", "run/whole/step-10"}) {
    EXPECT_THAT(writers(checkpoint), ElementsAre(0, 2)) << checkpoint;
    EXPECT_TRUE(identical("run/state/step-10", checkpoint));
  }
}

TEST_F(Hybrid, RefusesAMeshThatItsRanksDoNotFill) {
  const Outcome outcome = Job(1, {kProgram, "infer", "2", "2", "run"}, folder_.path()).wait();

  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("must divide the number of ranks, which is 1"));
}

}  // namespace
}  // namespace cairn::test
