// Nothing torn is committed.
#include <gmock/gmock.h>

#include <latch>

#include "conformance/faulty_file_system.h"
#include "core/one_stream.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using Kind = Error::Kind;

using TornSnapshotTest = OneStreamTest<10>;

TEST_F(TornSnapshotTest, ABackgroundSaveWritesTheBytesOfABlockingOneHoweverSlowTheDisk) {
  stream().mode = SaveMode::sync;
  finish_at(10);
  const std::string expected = read_file(file_with(saves_ / "step-10", "model-"));
  for (const SaveMode mode : {SaveMode::async, SaveMode::overlap}) {
    fs::remove_all(config_.dir);
    stream().mode = mode;
    std::latch moved_on(1);
    FaultyFileSystem slow([&](std::string_view operation, const Path& path) {
      if (operation == "create" && path.extension() == ".safetensors") moved_on.wait();
    });
    PlainJob job(config_, {slow});
    job.engine.resume();
    job.train_to(15);
    EXPECT_THAT(saved(), ElementsAre());
    moved_on.count_down();
    job.engine.finish();
    EXPECT_EQ(read_file(file_with(saves_ / "step-10", "model-")), expected);
  }
}

TEST_F(TornSnapshotTest, AnUpdateAheadOfBeforeUpdateIsCaught) {
  stream().mode = SaveMode::overlap;
  PlainJob job(config_);
  job.engine.resume();
  job.train_to(10);
  job.update();
  job.engine.before_update();
  EXPECT_THAT([&] { job.engine.end_step({}); }, Fails(Kind::usage, "default/w changed before before_update()"));
  EXPECT_THAT(names_in(saves_), ElementsAre());
}

TEST_F(TornSnapshotTest, ADestructorCommitsNoUnvalidatedSnapshotButFinishSavesAfresh) {
  stream().mode = SaveMode::overlap;
  {
    PlainJob job(config_);
    job.engine.resume();
    job.train_to(20);
  }
  EXPECT_THAT(names_in(saves_), ElementsAre("latest", "step-10"));
  finish_at(20);
  EXPECT_EQ(resumed_step(), 20);
}

TEST_F(TornSnapshotTest, ABlockingStreamDoesNotWaitOnAnOverlappedOne) {
  stream().mode = SaveMode::overlap;
  config_.streams.push_back(stream_of("b", "ddp_full", {.steps = 10}));
  config_.streams[1].mode = SaveMode::sync;
  PlainJob job(config_);
  job.engine.resume();
  job.train_to(10);
  EXPECT_THAT(checkpoints_in(folder_ / "run/b"), ElementsAre("step-10"));
}

TEST_F(TornSnapshotTest, LoadingWeightsDoesNotDropAnOverlappedSave) {
  stream().mode = SaveMode::overlap;
  finish_at(5);
  {
    PlainJob job(config_);
    job.engine.resume();
    job.train_to(10);
    job.engine.load_weights(saves_ / "step-5", "");
  }
  EXPECT_EQ(resumed_step(), 10);
}

TEST_F(TornSnapshotTest, AStepThatFailsBeforeItIsCountedIsNotSavedAsTheOneBefore) {
  config_.streams.push_back({.id = "deltas", .plugin = "hf_export", .options = {{"delta", "base_model"}}});
  PlainJob job(config_);
  job.engine.resume();
  job.update();
  EXPECT_THAT([&] { job.engine.end_step({}); }, Fails(Kind::usage, "a delta needs a base"));
  EXPECT_THAT([&] { job.engine.finish(); }, Fails(Kind::usage, "ahead of the step count"));
  EXPECT_THAT(names_in(saves_), ElementsAre());
}

}  // namespace
}  // namespace cairn::test
