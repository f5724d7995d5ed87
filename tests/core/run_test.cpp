// The saves that the engine's calls make besides the scheduled ones, and the order of those calls.
#include <gmock/gmock.h>

#include <csignal>

#include "core/one_stream.h"
#include "store/file_system.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using Kind = Error::Kind;

using RunTest = OneStreamTest<50>;

TEST_F(RunTest, AnUnscheduledSaveGetsItsStepAppendedOnAClash) {
  stream().every = {.episodes = 1};
  stream().name = "episode_{episode}";
  PlainJob job(config_);
  job.engine.resume();
  job.engine.save("");
  job.train_to(5, [](int64_t step) { return Step{.ends_episode = step == 3}; });
  job.engine.save("a");
  job.train_to(7);
  job.engine.finish();
  EXPECT_THAT(saved(), ElementsAre("episode_0", "episode_1", "episode_1-step-5", "episode_1-step-7"));
}

TEST_F(RunTest, AStepIsSavedOnceHoweverItIsAskedFor) {
  PlainJob job(config_);
  job.engine.resume();
  job.train_to(50);
  job.engine.save("");
  job.engine.finish();
  EXPECT_EQ(read_summary(FileSystem::local(), saves_ / "step-50").sequence, 1);
}

TEST_F(RunTest, AStopSavesOnlyTheResumableStreams) {
  config_.streams.push_back(stream_of("export", "hf_export"));
  PlainJob job(config_);
  job.engine.resume();
  EXPECT_TRUE(job.engine.end_step({.stop = true}).stop);
  EXPECT_THAT(saved(), ElementsAre("step-1"));
  job.engine.finish();
  EXPECT_THAT(checkpoints_in(folder_ / "run/export"), ElementsAre());
}

TEST_F(RunTest, AFinishedStepStopsTheLoopAndTheExportIsWrittenEvenAfterACrash) {
  config_.streams.push_back(stream_of("export", "hf_export"));
  for (const bool crashes : {false, true}) {
    fs::remove_all(config_.dir);
    {
      PlainJob job(config_);
      EXPECT_FALSE(job.engine.resume().finished);
      EXPECT_TRUE(job.engine.end_step({.stop = true, .finished = true}).stop);
      EXPECT_THAT(saved(), ElementsAre("step-1"));
      if (!crashes) job.engine.finish();
    }
    EXPECT_EQ(fs::exists(folder_ / "run/export/step-1"), !crashes);
    PlainJob again(config_);
    EXPECT_TRUE(again.engine.resume().finished);
    again.engine.finish();
    EXPECT_THAT(checkpoints_in(folder_ / "run/export"), ElementsAre("step-1"));
  }
}

TEST_F(RunTest, ARunThatGoesOnOrForksFromAFinishedOneIsNotFinished) {
  train_to(3, [](int64_t step) { return Step{.finished = step == 3}; });
  Config fork = config_;
  fork.dir = folder_ / "fork";
  fork.resume.from = saves_ / "step-3";
  EXPECT_FALSE(PlainJob(fork).engine.resume().finished);
  finish_at(5);
  EXPECT_FALSE(PlainJob(config_).engine.resume().finished);
}

TEST_F(RunTest, ASignalAtTheFinishedStepAsksForNoRestart) {
  config_.handle_signals = true;
  PlainJob job(config_);
  job.engine.resume();
  std::raise(SIGUSR1);
  EXPECT_EQ(job.engine.end_step({.finished = true}).signal, 0);
}

TEST_F(RunTest, SetProgressStartsTheCountersAndSchedulesOfANewRunOnly) {
  const Progress before{.step = 5020, .epoch = 3, .epoch_step = 7, .episode = 2};
  {
    PlainJob job(config_);
    job.engine.resume();
    EXPECT_THAT([&] { job.engine.set_progress({.step = -1}); }, Fails(Kind::usage, "negative"));
    job.engine.set_progress(before);
    job.train_to(5060);
  }
  EXPECT_THAT(saved(), ElementsAre("step-5050"));
  PlainJob job(config_);
  EXPECT_EQ(job.engine.resume(), (Progress{.step = 5050, .epoch = 3, .epoch_step = 37, .episode = 2}));
  EXPECT_THAT([&] { job.engine.set_progress(before); }, Fails(Kind::usage, "at step 5050 already"));
}

TEST_F(RunTest, AResumeMakesUpForAnExportThatACrashCutOff) {
  config_.streams.push_back(stream_of("export", "hf_export", {.steps = 50}));
  train_to(100);
  fs::remove_all(folder_ / "run/export/step-100");
  train_to(110);
  EXPECT_THAT(checkpoints_in(folder_ / "run/export"), ElementsAre("step-100", "step-50"));
}

TEST_F(RunTest, CallsOutOfOrderAreErrors) {
  PlainJob job(config_);
  EXPECT_THAT([&] { job.engine.end_step({}); }, Fails(Kind::usage, "call resume() before end_step()"));
  job.engine.resume();
  EXPECT_THAT([&] { job.engine.save("b"); }, Fails(Kind::usage, "no stream 'b'"));
  job.engine.before_update();
  EXPECT_THAT([&] { job.engine.save(""); }, Fails(Kind::usage, "call end_step() before save()"));
}

}  // namespace
}  // namespace cairn::test
