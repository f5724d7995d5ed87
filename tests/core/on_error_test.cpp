// What a run does when a save fails.
#include <gmock/gmock.h>

#include "conformance/faulty_file_system.h"
#include "core/one_stream.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
using Kind = Error::Kind;

class OnErrorTest : public OneStreamTest<10> {
 protected:
  std::atomic<bool> full_ = false;
  FaultyFileSystem fillable_disk_{[this](std::string_view operation, const Path& /*path*/) {
    if (full_ && operation == "write") throw Error(Kind::io, "No space left on device");
  }};
};

TEST_F(OnErrorTest, ABackgroundFailureIsRaisedAndCostsNothingOld) {
  stream().keep.last = 1;
  finish_at(10);
  PlainJob job(config_, {fillable_disk_});
  job.engine.resume();
  full_ = true;
  EXPECT_THAT([&] { job.train_to(30); }, Fails(Kind::io, "a could not save step 20", "No space left"));
  EXPECT_THAT(names_in(saves_), ElementsAre("latest", "step-10"));
  full_ = false;
  job.engine.finish();
  EXPECT_THAT(saved(), ElementsAre("step-" + std::to_string(job.engine.progress().step)));
}

TEST_F(OnErrorTest, AFailingExportDoesNotCostTheLastCheckpoint) {
  config_.streams.insert(config_.streams.begin(), stream_of("export", "hf_export", {.steps = 3}));
  FaultyFileSystem disk([](std::string_view operation, const Path& path) {
    if (operation == "write" && path.extension() == ".zst") throw Error(Kind::io, "No space left on device");
  });
  PlainJob job(config_, {disk});
  job.engine.resume();
  job.train_to(2);
  EXPECT_THAT([&] { job.engine.finish(); }, Fails(Kind::io, "export could not save"));
  EXPECT_THAT([&] { job.engine.end_step({.stop = true}); }, Fails(Kind::io, "export could not save"));
  EXPECT_THAT(saved(), ElementsAre("step-2", "step-3"));
}

TEST_F(OnErrorTest, AStreamThatMayFailGoesOnAndSavesWhenItIsNextDue) {
  stream().on_error = OnError::go_on;
  for (const SaveMode mode : {SaveMode::sync, SaveMode::async, SaveMode::overlap}) {
    std::filesystem::remove_all(config_.dir);
    stream().mode = mode;
    std::atomic<int> saves = 0;
    FaultyFileSystem disk([&](std::string_view operation, const Path& path) {
      if (operation == "create" && path.filename().string().starts_with("model-") && ++saves == 2)
        throw Error(Kind::io, "No space left on device");
    });
    PlainJob job(config_, {disk});
    job.engine.resume();
    job.train_to(35);
    job.engine.finish();
    EXPECT_THAT(names_in(saves_), ElementsAre("latest", "step-10", "step-30", "step-35"));
  }
}

TEST_F(OnErrorTest, ASaveThatWasAskedForFailsAloudWhateverOnErrorSays) {
  stream().on_error = OnError::go_on;
  PlainJob job(config_, {fillable_disk_});
  job.engine.resume();
  full_ = true;
  job.train_to(10);
  EXPECT_THAT([&] { job.engine.save(""); }, Fails(Kind::io, "step 10", "No space left"));
  EXPECT_THAT([&] { job.engine.finish(); }, Fails(Kind::io, "step 10", "No space left"));
  EXPECT_THAT([&] { job.engine.end_step({.stop = true}); }, Fails(Kind::io, "step 11", "No space left"));
}

TEST_F(OnErrorTest, AnExportThatMayFailDoesNotSpoilAStop) {
  config_.streams.push_back({.id = "export", .plugin = "hf_export", .every = {.steps = 1}, .on_error = OnError::go_on});
  FaultyFileSystem disk([](std::string_view operation, const Path& path) {
    if (operation == "write" && path.string().find("/export/") != std::string::npos) throw Error(Kind::io, "EIO");
  });
  PlainJob job(config_, {disk});
  job.engine.resume();
  EXPECT_TRUE(job.engine.end_step({.stop = true}).stop);
  job.engine.finish();
  EXPECT_THAT(saved(), ElementsAre("step-1"));
}

TEST_F(OnErrorTest, AMistakeInTheLoopIsRaisedWhateverOnErrorSays) {
  stream().on_error = OnError::go_on;
  stream().mode = SaveMode::overlap;
  PlainJob job(config_);
  job.engine.resume();
  job.train_to(10);
  EXPECT_THAT([&] { job.engine.end_step({}); }, Fails(Kind::usage, "before_update()"));
}

}  // namespace
}  // namespace cairn::test
