// A job lists its run once and keeps the list. That must save work, and must not blind it to what users do meanwhile.
#include "repository/folder/listing_cache.h"

#include <gmock/gmock.h>

#include "conformance/faulty_file_system.h"
#include "convert/convert.h"
#include "core/one_stream.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;

/// With every other step archived, the run then has more checkpoints than one refresh checks.
constexpr int64_t kStepsToALargeArchive = (2 * ListingCache::kStatusChecks) + 12;

class ListingCacheTest : public OneStreamTest<1> {
 protected:
  ListingCacheTest() { stream().mode = SaveMode::sync; }

  /// The calls to the filesystem that the last of `steps` saves makes.
  int calls_of_last_save(int64_t steps) {
    std::atomic<int> calls = 0;
    FaultyFileSystem counting([&](std::string_view /*operation*/, const Path& /*path*/) { ++calls; });
    PlainJob job(config_, {counting});
    job.engine.resume();
    job.train_to(steps - 1);
    calls = 0;
    job.train_to(steps);
    return calls;
  }
};

TEST_F(ListingCacheTest, ASaveMakesNoMoreCallsAsTheArchiveGrows) {
  stream().keep = {.last = 2, .every_steps = 2};
  const int beside_some = calls_of_last_save(kStepsToALargeArchive + 1);
  // Up to three of the status checks fall on manifests that are read anyway, and are skipped.
  EXPECT_NEAR(calls_of_last_save((2 * kStepsToALargeArchive) + 1), beside_some, 3);
  EXPECT_EQ(saved().size(), kStepsToALargeArchive + 1);
}

/// What a user does to the checkpoint of step 12, which leaves the run without it.
class ListingCacheAfterALoss : public ListingCacheTest, public testing::WithParamInterface<const char*> {};

TEST_P(ListingCacheAfterALoss, TheLostCheckpointDoesNotCountAmongTheLast) {
  stream().keep = {.last = 2};
  PlainJob job(config_);
  job.engine.resume();
  job.train_to(12);
  shell(GetParam());
  job.train_to(13);
  EXPECT_THAT(saved(), testing::IsSupersetOf({"step-11", "step-13"}));
}

TEST_P(ListingCacheAfterALoss, TheNextBestIsKeptAndLinked) {
  stream().keep = {.best = 1, .metric = "loss", .every_steps = 5};
  const auto loss = [](int64_t step) { return Step{.metrics = {{"loss", std::abs(static_cast<double>(step) - 12)}}}; };
  PlainJob job(config_);
  job.engine.resume();
  job.train_to(35, loss);
  shell(GetParam());
  job.train_to(36, loss);
  EXPECT_EQ(std::filesystem::read_symlink(saves_ / "best"), "step-10");
}

INSTANTIATE_TEST_SUITE_P(, ListingCacheAfterALoss,
                         testing::Values("rm -r run/a/step-12", "mv run/a/step-12 run/a/mine",
                                         "echo >> run/a/step-12/cairn.json", "rm run/a/step-12/cairn.json"));

TEST_F(ListingCacheTest, ABaseStaysForADeltaThatAppearsWhileTheJobRunsAndGoesAfterIt) {
  stream().keep = {.last = 1, .every_steps = 2};
  PluginPath plugins;
  for (const std::string delta : {"a/delta", "elsewhere/delta", "a/step-2"}) {
    std::filesystem::remove_all(config_.dir);
    PlainJob job(config_);
    job.engine.resume();
    job.train_to(7);
    Checkpoint source(Store::local(), plugins, saves_ / "step-6");
    Plugin plugin(plugins.load("hf_export"), {{"delta", "base_model"}, {"base_model", (saves_ / "step-7").string()}});
    convert(Store::local(), plugins, source, plugin, 1, {folder_ / "run" / delta, true});
    job.train_to(9);
    EXPECT_TRUE(exists(saves_ / "step-7")) << delta;
    shell("rm -r run/" + delta);
    job.train_to(10);
    EXPECT_FALSE(exists(saves_ / "step-7")) << delta;
  }
}

TEST_F(ListingCacheTest, ABaseStaysForADeltaThatIsCopiedOverAnArchivedCheckpoint) {
  stream().keep = {.last = 1, .every_steps = 2};
  PluginPath plugins;
  for (const char* copy : {"rm -r run/a/step-2 && cp -r delta run/a/step-2", "cp -a delta/. run/a/step-2"}) {
    shell("rm -rf run delta");
    PlainJob job(config_);
    job.engine.resume();
    job.train_to(7);
    Checkpoint source(Store::local(), plugins, saves_ / "step-2");
    Plugin plugin(plugins.load("hf_export"), {{"delta", "base_model"}, {"base_model", (saves_ / "step-7").string()}});
    convert(Store::local(), plugins, source, plugin, 1, {folder_ / "delta"});
    shell(copy);
    job.train_to(9);
    EXPECT_TRUE(exists(saves_ / "step-7")) << copy;
  }
}

TEST_F(ListingCacheTest, ACheckpointWhoseNameIsTakenAgainDoesNotCountTwice) {
  stream().keep = {.last = 2};
  stream().name = "epoch{epoch}";
  stream().every = {.epochs = 1};
  for (const char* loss : {"mv run/a/epoch2 backup", "rm run/a/epoch2/cairn.json"}) {
    shell("rm -rf run backup");
    PlainJob job(config_);
    job.engine.resume();
    job.train_to(3, [](int64_t step) { return Step{.ends_epoch = step < 3}; });
    ASSERT_THAT(saved(), ElementsAre("epoch1", "epoch2"));
    shell(loss);
    job.engine.save("a");
    EXPECT_THAT(saved(), testing::IsSupersetOf({"epoch1", "epoch2"})) << loss;
  }
}

TEST_F(ListingCacheTest, TheLastFiniteCheckpointStaysWhenItsSuccessorRots) {
  stream().keep = {.last = 20};
  const auto diverging = [](int64_t step) { return Step{.metrics = {{"loss", step > 2 ? std::nan("") : 1.0}}}; };
  // Rot changes no file's status, so only reading the manifest again can find it.
  struct WithoutTimes : FaultyFileSystem {
    using FaultyFileSystem::FaultyFileSystem;
    Status status(const Path& path, Links links) override {
      Status status = FaultyFileSystem::status(path, links);
      status.changed_at = status.modified_at = 0;
      return status;
    }
  } disk([](std::string_view /*operation*/, const Path& /*path*/) {});
  PlainJob job(config_, {disk});
  job.engine.resume();
  job.train_to(20, diverging);
  shell("printf X | dd of=run/a/step-2/cairn.json bs=1 seek=100 conv=notrunc status=none");
  job.train_to(23, diverging);
  EXPECT_TRUE(exists(saves_ / "step-1"));
}

TEST_F(ListingCacheTest, AnUnreadableStreamStopsPruningButNotAnotherStreamsBest) {
  stream().keep = {.best = 1, .metric = "loss"};
  config_.streams.push_back(stream_of("b", "zero_sharded"));
  const auto falling = [](int64_t step) { return Step{.metrics = {{"loss", 1.0 / static_cast<double>(step)}}}; };
  PlainJob job(config_);
  job.engine.resume();
  job.train_to(1, falling);
  shell("rm -r run/b && ln -s unmounted run/b");
  job.train_to(2, falling);
  EXPECT_THAT(saved(), ElementsAre("step-1", "step-2"));
  EXPECT_EQ(std::filesystem::read_symlink(saves_ / "best"), "step-2");
}

TEST_F(ListingCacheTest, ADryRunSeesAnInterruptedReplacementAsTheRealRunWill) {
  stream().keep = {.last = 1};
  train_to(1);
  shell("mv run/a/step-1 run/a/.cairn-replaced-step-1");
  for (const bool dry_run : {true, false}) {
    config_.dry_run = dry_run;
    PlainJob job(config_);
    std::vector<Path> pruned;
    job.engine.on_saved([&](const SaveStats& stats) { pruned = stats.pruned; });
    EXPECT_EQ(job.engine.resume().step, 1);
    job.train_to(2);
    EXPECT_THAT(pruned, ElementsAre(saves_ / "step-1")) << dry_run;
  }
}

TEST_F(ListingCacheTest, ACheckpointThatIsPutBackIsPrunedInItsTurn) {
  stream().keep = {.last = 2};
  PlainJob job(config_);
  job.engine.resume();
  job.train_to(2);
  shell("mv run/a/step-1 .");
  job.train_to(3);
  shell("mv step-1 run/a");
  job.train_to(4);
  EXPECT_THAT(saved(), ElementsAre("step-3", "step-4"));
}

}  // namespace
}  // namespace cairn::test
