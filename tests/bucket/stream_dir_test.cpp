// A stream with a `dir` of its own, here in a bucket while its run lies on a disk.
#include "bucket/fixture.h"

namespace cairn::test {
namespace {

class StreamDirTest : public BucketFixture {
 protected:
  StreamDirTest() {
    config_.dir = local_ / "run";
    config_.streams[0].dir = run_;
    config_.streams.push_back(stream_of("often", "zero_sharded", {.steps = 1}));
    config_.streams[0].every.steps = 2;
  }
};

TEST_F(StreamDirTest, EachStreamLiesInItsPlaceAndTheNewestOfAllIsResumed) {
  {
    PlainJob job(config_);
    job.engine.resume();
    job.train_to(7);
  }
  EXPECT_THAT(listed(), testing::ElementsAre("step-4", "step-6"));
  EXPECT_THAT(checkpoints_in(local_ / "run"), testing::ElementsAre("cairn-run.json", "often"));
  EXPECT_EQ(train_to(8), 7);
  EXPECT_THAT(listed(), testing::ElementsAre("step-6", "step-8"));
}

TEST_F(StreamDirTest, ACopyOfTheRunFolderPrunesNoneOfTheOriginalsCheckpoints) {
  train_to(4);
  ASSERT_TRUE(succeeds(fmt::format("cp -a {} {}", config_.dir, (local_ / "copy").string())));
  config_.dir = local_ / "copy";
  EXPECT_EQ(train_to(10), 4);
  EXPECT_THAT(listed(), testing::ElementsAre("step-2", "step-4", "step-8", "step-10"));
}

TEST_F(StreamDirTest, ARunGoesOnFromWhatTheStreamSavedBeforeItMoved) {
  config_.streams.pop_back();
  config_.streams[0].dir.clear();
  train_to(4);
  config_.streams[0].dir = run_;
  EXPECT_EQ(train_to(8), 4);
  EXPECT_THAT(listed(), testing::ElementsAre("step-6", "step-8"));
}

TEST_F(StreamDirTest, ItMayBeAFolderHoweverSpeltWhileTheRunIsInABucket) {
  config_.dir = run_;
  config_.streams[0].dir = local_.path().string() + "/./big/";
  train_to(8);
  EXPECT_THAT(checkpoints_in(local_ / "big/saves"), testing::ElementsAre("step-6", "step-8"));
}

TEST_F(StreamDirTest, AnotherRunIsKeptOutOfThatPlace) {
  const PlainJob first(config_);
  config_.dir = local_ / "other";
  EXPECT_THAT([&] { PlainJob(config_, {.patience = 0}); }, Fails(Kind::failed, "another job", "checkpoint.saves.dir"));
}

TEST_F(StreamDirTest, ItMayNotLieInsideTheRunFolder) {
  config_.streams[0].dir = local_ / "run/inner";
  EXPECT_THAT([&] { checked(config_); }, Fails(Kind::usage, "checkpoint.saves.dir overlaps"));
}

}  // namespace
}  // namespace cairn::test
