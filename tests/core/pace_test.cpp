// What a run does when its disk is slow or failing, and what it says of each save.
#include <gmock/gmock.h>

#include "conformance/faulty_storage.h"
#include "core/plain_state.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
class PaceTest : public testing::Test {
 protected:
  Stream& stream() { return config_.streams[0]; }

  TemporaryFolder folder_;
  Path saves_ = folder_ / "run/a";
  Config config_{.dir = folder_ / "run", .streams = {stream_of("a", "zero_sharded", {.steps = 10})}};
  std::atomic<bool> full_ = false;
  FaultyStorage disk_{[this](std::string_view operation, const Path& /*path*/) {
    if (full_ && operation == "write") throw Error(Error::Kind::io, "No space left on device");
  }};
};

TEST_F(PaceTest, ASaveThatIsDueWaitsForTheOneBeforeSoNothingQueuesOrIsSkipped) {
  stream().every.steps = 1;
  PlainJob job(config_);
  job.engine.resume();
  for (size_t step = 1; step <= 9; ++step) {
    job.train_to(static_cast<int64_t>(step));
    EXPECT_GE(checkpoints_in(saves_).size(), step - 1);
  }
  job.engine.finish();
  EXPECT_EQ(checkpoints_in(saves_).size(), 9);
}

TEST_F(PaceTest, EachCommitIsToldOnceWithItsCost) {
  for (const SaveMode mode : {SaveMode::sync, SaveMode::async, SaveMode::overlap}) {
    std::filesystem::remove_all(config_.dir);
    stream().mode = mode;
    std::vector<SaveStats> told;
    PlainJob job(config_);
    job.engine.on_saved([&](const SaveStats& saved) { told.push_back(saved); });
    job.engine.resume();
    job.train_to(15);
    job.engine.finish();
    ASSERT_THAT(told, ElementsAre(testing::Field(&SaveStats::step, 10), testing::Field(&SaveStats::step, 15)));
    EXPECT_EQ(told[0].stream, "a");
    EXPECT_EQ(told[0].path, saves_ / "step-10");
    EXPECT_EQ(told[0].bytes, read_summary(Storage::local(), told[0].path).bytes);
    EXPECT_GT(told[0].blocked_seconds, 0);
    EXPECT_GT(told[0].commit_seconds, 0);
    EXPECT_GE(told[1].blocked_seconds, told[1].commit_seconds);
  }
}

TEST_F(PaceTest, AStreamThatMayFailGoesOnAndSavesWhenItIsNextDue) {
  stream().on_error = OnError::go_on;
  for (const SaveMode mode : {SaveMode::sync, SaveMode::async, SaveMode::overlap}) {
    std::filesystem::remove_all(config_.dir);
    stream().mode = mode;
    std::atomic<int> saves = 0;
    FaultyStorage disk([&](std::string_view operation, const Path& path) {
      if (operation == "create" && path.filename().string().starts_with("model-") && ++saves == 2)
        throw Error(Error::Kind::io, "No space left on device");
    });
    PlainJob job(config_, {disk});
    job.engine.resume();
    job.train_to(35);
    job.engine.finish();
    EXPECT_THAT(names_in(saves_), ElementsAre("latest", "step-10", "step-30", "step-35"));
  }
}

TEST_F(PaceTest, ASaveThatWasAskedForFailsAloudWhateverOnErrorSays) {
  stream().on_error = OnError::go_on;
  PlainJob job(config_, {disk_});
  job.engine.resume();
  full_ = true;
  job.train_to(10);
  EXPECT_THAT([&] { job.engine.save(""); }, Fails(Error::Kind::io, "step 10", "No space left"));
  EXPECT_THAT([&] { job.engine.finish(); }, Fails(Error::Kind::io, "step 10", "No space left"));
  EXPECT_THAT([&] { job.engine.end_step({.stop = true}); }, Fails(Error::Kind::io, "step 11", "No space left"));
}

TEST_F(PaceTest, AnExportThatMayFailDoesNotSpoilAStop) {
  config_.streams.push_back({.id = "export", .plugin = "hf_export", .every = {.steps = 1}, .on_error = OnError::go_on});
  FaultyStorage disk([](std::string_view operation, const Path& path) {
    if (operation == "write" && path.string().find("/export/") != std::string::npos)
      throw Error(Error::Kind::io, "EIO");
  });
  PlainJob job(config_, {disk});
  job.engine.resume();
  EXPECT_TRUE(job.engine.end_step({.stop = true}).stop);
  job.engine.finish();
  EXPECT_THAT(checkpoints_in(saves_), ElementsAre("step-1"));
}

TEST_F(PaceTest, AMistakeInTheLoopIsRaisedWhateverOnErrorSays) {
  stream().on_error = OnError::go_on;
  stream().mode = SaveMode::overlap;
  PlainJob job(config_);
  job.engine.resume();
  job.train_to(10);
  EXPECT_THAT([&] { job.engine.end_step({}); }, Fails(Error::Kind::usage, "before_update()"));
}

TEST_F(PaceTest, TheKeysAreReadAsPeopleTypeThem) {
  write_file(folder_ / "run.toml", "[checkpoint.a]\nplugin = 'ddp_full'\n");
  const auto read = [&](const std::string& key) {
    return Config::load(folder_ / "run.toml", {"checkpoint.a." + key}).streams[0];
  };
  EXPECT_EQ(read("staging_limit=2 GB").staging_limit, 2'000'000'000);
  EXPECT_EQ(read("staging_limit=1e6").staging_limit, 1'000'000);
  EXPECT_EQ(read("on_error=continue").on_error, OnError::go_on);
  EXPECT_THAT([&] { read("staging_limit=lots"); }, Fails(Error::Kind::usage, "staging_limit", "must be a size"));
  EXPECT_THAT([&] { read("on_error=ignore"); }, Fails(Error::Kind::usage, "on_error", "continue"));
}

}  // namespace
}  // namespace cairn::test
