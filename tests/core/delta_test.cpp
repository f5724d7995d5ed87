// The host's care of a delta's base.
#include <gmock/gmock.h>

#include "convert/convert.h"
#include "core/plain_job.h"
#include "store/file_system.h"
#include "support/errors.h"
#include "support/scoped_variable.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using Kind = Error::Kind;

class DeltaTest : public testing::Test {
 protected:
  DeltaTest() { exports().options = {{"delta", "last_full"}, {"full_every", int64_t{3}}}; }

  /// `offset` is added to the weights, so that a second run differs from the first.
  void train_to(int64_t step, int offset = 0) {
    PlainJob job(config_);
    job.engine.resume();
    job.train_to(step, [&](int64_t /*step*/) {
      job.state.tensors[0].bytes.back() = static_cast<std::byte>(offset);
      return Step{};
    });
  }

  static float weight_in(const Path& checkpoint) {
    PlainJob job({});
    job.engine.load_weights(checkpoint, "");
    return job.weight();
  }

  /// Each export's name, with its base's after a "<".
  std::vector<std::string> chain() {
    std::vector<std::string> names;
    for (const Listed& one : list_stream(FileSystem::local(), saves_)) {
      names.push_back(one.path.filename().string() + (one.summary->base ? "<" + one.summary->base->relative : ""));
    }
    return names;
  }

  /// A model folder from elsewhere, whose first weight is `step`.
  Path model_folder(const std::string& name, int64_t step) {
    {
      PlainJob job({.dir = folder_ / "maker", .streams = {stream_of("a", "hf_export", {.steps = step})}});
      job.engine.resume();
      job.train_to(step);
    }
    fs::rename(folder_ / "maker/a" / ("step-" + std::to_string(step)), folder_ / name);
    fs::remove(folder_ / name / "cairn.json");
    return folder_ / name;
  }

  Stream& exports() { return config_.streams[1]; }

  TemporaryFolder folder_;
  Path saves_ = folder_ / "run/export";
  Config config_{
      .dir = folder_ / "run",
      .streams = {stream_of("state", "zero_sharded", {.steps = 4}), stream_of("export", "hf_export", {.steps = 1})}};
};

TEST_F(DeltaTest, EveryNthExportIsFullAndNoDeltaHangsOnAnother) {
  train_to(4);
  train_to(7);
  EXPECT_THAT(chain(), ElementsAre("step-1", "step-2<step-1", "step-3<step-1", "step-4", "step-5<step-4",
                                   "step-6<step-4", "step-7"));
  fs::rename(folder_ / "run", folder_ / "moved");
  for (int step = 1; step <= 7; ++step)
    EXPECT_EQ(weight_in(folder_ / "moved/export" / ("step-" + std::to_string(step))), step);
}

TEST_F(DeltaTest, ABaseIsPrunedOnlyOnceItsLastDeltaIs) {
  exports().keep.last = 1;
  train_to(3);
  EXPECT_THAT(chain(), ElementsAre("step-1", "step-3<step-1"));
  train_to(5);
  EXPECT_THAT(chain(), ElementsAre("step-4", "step-5<step-4"));
}

TEST_F(DeltaTest, ABaseInUseMakesWayRatherThanBeReplaced) {
  train_to(3);
  train_to(1, 7);
  EXPECT_THAT(checkpoints_in(saves_), ElementsAre("step-1", "step-1.base", "step-2", "step-3"));
  EXPECT_EQ(weight_in(saves_ / "step-3"), 3);

  PluginPath plugins;
  Checkpoint source(FileSystem::local(), plugins, saves_ / "step-1");
  EXPECT_THAT([&] { unpack(FileSystem::local(), source, {saves_ / "step-1.base", true}); },
              Fails(Kind::usage, "is the base of"));
}

TEST_F(DeltaTest, ADeltaThatTakesItsBasesNameDoesNotReplaceIt) {
  exports().every = {.episodes = 1};
  exports().name = "episode_{episode}";
  for (const int64_t last : {2, 3}) {
    PlainJob job(config_);
    job.engine.resume();
    job.train_to(last, [=](int64_t step) { return Step{.ends_episode = step == last}; });
  }
  EXPECT_THAT(checkpoints_in(saves_), ElementsAre("episode_1", "episode_1.base"));
  EXPECT_EQ(weight_in(saves_ / "episode_1"), 3);
}

TEST_F(DeltaTest, ADamagedBaseCostsNoFurtherExport) {
  train_to(4);
  flip_byte(file_with(saves_ / "step-4", "model"), 30);
  train_to(6);
  EXPECT_THAT(chain(), testing::IsSupersetOf({"step-5", "step-6<step-5"}));
  EXPECT_EQ(weight_in(saves_ / "step-6"), 6);
}

TEST_F(DeltaTest, AMissingOrWrongBaseIsAClearError) {
  const Path base = model_folder("base", 50);
  exports().options = {{"delta", "base_model"}, {"base_model", base.string()}};
  train_to(2);
  EXPECT_THAT(chain(), ElementsAre("step-1<../../base", "step-2<../../base"));
  EXPECT_EQ(weight_in(saves_ / "step-2"), 2);

  fs::rename(base, folder_ / "elsewhere");
  EXPECT_THAT([&] { weight_in(saves_ / "step-2"); },
              Fails(Kind::failed, "is a delta", "it is not there", "CAIRN_BASE_PATH"));
  EXPECT_THAT([&] { train_to(3); }, Fails(Kind::usage, base.string()));
  model_folder("base", 60);
  EXPECT_THAT([&] { weight_in(saves_ / "step-2"); }, Fails(Kind::failed, "it has other weights"));
  const ScopedVariable base_path("CAIRN_BASE_PATH", (folder_ / "elsewhere").string());
  EXPECT_EQ(weight_in(saves_ / "step-2"), 2);
}

TEST_F(DeltaTest, TheBaseModelIsByDefaultWhereTheWeightsCameFrom) {
  exports().options = {{"delta", "base_model"}};
  EXPECT_THAT([&] { train_to(1); }, Fails(Kind::usage, "checkpoint.export.options", "came from no folder"));
  config_.resume = {.from = model_folder("base", 50), .mode = LoadMode::weights};
  train_to(4);
  config_.resume = {};
  train_to(5);
  EXPECT_EQ(chain().back(), "step-5<../../base");

  fs::remove_all(folder_ / "base");
  train_to(6);
  EXPECT_EQ(chain().back(), "step-6") << "a run goes on without its base, in full exports";

  config_.dir = folder_ / "next";
  exports().options["base_model"] = (saves_ / "step-4").string();
  EXPECT_THAT([&] { train_to(6); }, Fails(Kind::usage, "is a delta, so it cannot be a base"));
}

TEST_F(DeltaTest, ConvertMakesADeltaAndUnpackUndoesIt) {
  train_to(4);
  PluginPath plugins;
  Checkpoint state(FileSystem::local(), plugins, folder_ / "run/state/step-4");
  Plugin as_delta(plugins.load("hf_export"),
                  {{"delta", "base_model"}, {"base_model", model_folder("base", 50).string()}});
  Plugin plain(plugins.load("hf_export"), {{"compression", "none"}});
  EXPECT_TRUE(convert(FileSystem::local(), plugins, state, as_delta, 1, {folder_ / "delta"}).base);
  convert(FileSystem::local(), plugins, state, plain, 1, {folder_ / "plain"});

  Checkpoint delta(FileSystem::local(), plugins, folder_ / "delta");
  uint64_t reported = 0;
  const Manifest unpacked =
      unpack(FileSystem::local(), delta, {folder_ / "unpacked"}, [&](uint64_t bytes) { reported += bytes; });
  EXPECT_FALSE(unpacked.base);
  EXPECT_EQ(reported, unpacked.bytes);
  EXPECT_EQ(read_file(folder_ / "unpacked/model.safetensors"), read_file(folder_ / "plain/model.safetensors"));
}

}  // namespace
}  // namespace cairn::test
