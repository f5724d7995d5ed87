// A job lists its run once and keeps the list. That must save work, and must not blind it to what users do meanwhile.
#include <gmock/gmock.h>

#include "conformance/faulty_file_system.h"
#include "convert/convert.h"
#include "core/one_stream.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;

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

TEST_F(ListingCacheTest, ASaveMakesNoMoreCallsBesideAnArchiveThanBesideNone) {
  stream().keep = {.last = 2};
  const int beside_none = calls_of_last_save(5);
  go_to("old");
  stream().keep.every_steps = 2;
  train_to(40);
  EXPECT_EQ(calls_of_last_save(45), beside_none);
  EXPECT_EQ(saved().size(), 23);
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
