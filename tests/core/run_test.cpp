// What a run does to its folder: names, pruning, lineage and the lock.
#include <gmock/gmock.h>

#include <cmath>
#include <cstring>

#include "core/plain_state.h"
#include "core/thread_group.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::UnorderedElementsAre;
using Kind = Error::Kind;

class RunTest : public testing::Test {
 protected:
  /// Resumes, trains and dies without finish(). Gives the step that it started from.
  int64_t train_to(int64_t step, const std::function<Step(int64_t)>& describe = {}) {
    PlainJob job(config_);
    const int64_t start = job.engine.resume().step;
    job.train_to(step, describe);
    return start;
  }

  Stream& stream() { return config_.streams[0]; }
  std::vector<std::string> saved() { return checkpoints_in(saves_); }

  TemporaryFolder folder_;
  Path saves_ = folder_ / "run/a";
  Config config_{.dir = folder_ / "run", .streams = {stream_of("a", "zero_sharded", {.steps = 50})}};
};

TEST_F(RunTest, TheKeepLimitHoldsAcrossRestartsAndLatestFollows) {
  stream().keep.last = 2;
  train_to(120);
  EXPECT_EQ(train_to(220), 100);
  EXPECT_THAT(saved(), ElementsAre("step-150", "step-200"));
  EXPECT_EQ(fs::read_symlink(saves_ / "latest"), "step-200");
}

TEST_F(RunTest, OnlyTheStreamsOwnCheckpointsArePruned) {
  stream().keep.last = 1;
  train_to(50);
  fs::copy(saves_ / "step-50", saves_ / "keeper", fs::copy_options::recursive);
  write_file(saves_ / "notes/ideas.txt", "mine");
  write_file(saves_ / "step-100/mine.txt", "in the way");
  train_to(150);
  EXPECT_THAT(saved(), ElementsAre("keeper", "notes", "step-100.moved", "step-150"));
  EXPECT_EQ(read_file(saves_ / "step-100.moved/mine.txt"), "in the way");
}

TEST_F(RunTest, ALinkNamedBestIsTheUsersUnlessTheStreamKeepsTheBest) {
  train_to(50);
  fs::create_directory_symlink("step-50", saves_ / "best");
  train_to(100);
  EXPECT_EQ(fs::read_symlink(saves_ / "best"), "step-50");
}

TEST_F(RunTest, TheBestIsKeptByItsMetric) {
  stream().keep = {.best = 1, .metric = "reward", .prefer = Prefer::highest};
  train_to(250, [](int64_t step) { return Step{.metrics = {{"reward", -std::abs(static_cast<double>(step) - 100)}}}; });
  EXPECT_THAT(saved(), ElementsAre("step-100", "step-250"));
}

TEST_F(RunTest, WeightsThatDivergeDoNotEvictTheLastFiniteCheckpoint) {
  stream().keep.last = 1;
  PlainJob job(config_);
  job.engine.resume();
  job.train_to(60);
  const float nan = std::nanf("");
  std::memcpy(&job.state.tensors[0].bytes[400], &nan, sizeof nan);
  job.train_to(200);
  job.engine.finish();
  EXPECT_THAT(saved(), ElementsAre("step-200", "step-50"));
}

TEST_F(RunTest, AStreamThatTurnsToExportsKeepsItsLastResumableCheckpoint) {
  stream().keep.last = 1;
  train_to(50);
  stream().plugin = "hf_export";
  {
    PlainJob job(config_);
    job.engine.resume();
    job.engine.save("");
    job.train_to(150);
  }
  EXPECT_THAT(saved(), ElementsAre("step-150", "step-50"));
  EXPECT_EQ(train_to(50), 50);
}

TEST_F(RunTest, AStreamOfSomeModelsThatTurnsToExportsKeepsItsOptimizerState) {
  stream().keep.last = 1;
  stream().models = {"default"};
  for (const auto& [plugin, end] : {std::pair("ddp_full", 50), std::pair("hf_export", 100)}) {
    stream().plugin = plugin;
    PlainJob job(config_);
    job.state.add({.model = "critic", .name = "w", .shape = {3}});
    job.engine.resume();
    job.train_to(end);
  }
  EXPECT_THAT(saved(), ElementsAre("step-100", "step-50"));
  EXPECT_TRUE(read_summary(Storage::local(), saves_ / "step-50").resumable);
}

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
  EXPECT_EQ(read_summary(Storage::local(), saves_ / "step-50").sequence, 1);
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

TEST_F(RunTest, AResumeMakesUpForAnExportThatACrashCutOff) {
  config_.streams.push_back(stream_of("export", "hf_export", {.steps = 50}));
  train_to(100);
  fs::remove_all(folder_ / "run/export/step-100");
  train_to(110);
  EXPECT_THAT(checkpoints_in(folder_ / "run/export"), ElementsAre("step-100", "step-50"));
}

TEST_F(RunTest, ARunsOwnExportsNeverBlockItsRestart) {
  config_.streams.push_back(stream_of("export", "hf_export", {.steps = 10}));
  train_to(30);
  EXPECT_EQ(train_to(40), 0);
  EXPECT_THAT(checkpoints_in(folder_ / "run/export"), ElementsAre("step-10", "step-20", "step-30", "step-40"));
}

TEST_F(RunTest, AStreamOfSomeModelsIsNotResumedFrom) {
  config_.streams.push_back(stream_of("actors", "ddp_full", {.steps = 10}));
  config_.streams[1].models = {"actor"};
  for (const int64_t start : {0, 50}) {
    PlainJob job(config_);
    job.state.add({.model = "actor", .name = "w", .shape = {3}});
    EXPECT_EQ(job.engine.resume().step, start);
    job.train_to(70);
  }
  EXPECT_THAT(read_manifest(Storage::local(), folder_ / "run/actors/step-70").catalog->models(), ElementsAre("actor"));
  EXPECT_THAT([&] { train_to(80); },
              Fails(Kind::usage, "checkpoint.actors.models names 'actor', which is not tracked"));
}

TEST_F(RunTest, AfterARollbackTheNewBranchIsKeptAndResumed) {
  stream().keep = {.last = 2, .every_steps = 100};
  train_to(1000);
  stream().keep.every_steps = 0;
  const std::vector<std::string> before = saved();
  config_.resume.from = saves_ / "step-100";
  EXPECT_EQ(train_to(170), 100);
  EXPECT_THAT(saved(), testing::IsSupersetOf(before));
  EXPECT_EQ(fs::read_symlink(saves_ / "latest"), "step-150");

  EXPECT_EQ(train_to(170), 150) << "the same command, requeued";
  config_.resume.from = "auto";
  EXPECT_EQ(train_to(250), 150);
  // The old step 200 has made way without being lost, and only the new lineage has been pruned.
  EXPECT_THAT(saved(),
              UnorderedElementsAre("step-200", "step-250", "step-200.branch-0", "step-300", "step-400", "step-500",
                                   "step-600", "step-700", "step-800", "step-900", "step-950", "step-1000"));
  EXPECT_EQ(resolve_checkpoint(Storage::local(), saves_), saves_ / "step-250");
}

TEST_F(RunTest, ARollbackHoldsEvenIfTheRunDiesBeforeItSaves) {
  train_to(200);
  config_.resume.from = saves_ / "step-50";
  train_to(60);
  config_.resume.from = "auto";
  EXPECT_EQ(train_to(60), 50);
}

TEST_F(RunTest, ANamedCheckpointSeedsALineageOnceUnlessAskedToBranch) {
  train_to(100);
  config_.dir = folder_ / "tuned";
  config_.resume = {.from = saves_ / "latest", .mode = LoadMode::weights};
  {
    PlainJob job(config_);
    EXPECT_EQ(job.engine.resume().step, 0);
    EXPECT_EQ(job.weight(), 100);
    job.train_to(70);
  }
  EXPECT_EQ(train_to(70), 50);
  fs::rename(folder_ / "tuned", folder_ / "moved");
  config_.dir = folder_ / "moved";
  EXPECT_EQ(train_to(70), 50);
  config_.resume.branch = true;
  EXPECT_EQ(train_to(10), 0);
}

TEST_F(RunTest, TheOriginalCommandGoesOnFromARollback) {
  train_to(50);
  const Resume original{.from = saves_ / "step-50", .mode = LoadMode::weights};
  config_.dir = folder_ / "tuned";
  config_.resume = original;
  train_to(200);
  config_.resume = {.from = folder_ / "tuned/a/step-100"};
  train_to(150);
  config_.resume = original;
  EXPECT_EQ(train_to(150), 150);
}

TEST_F(RunTest, GoingBackToAnEarlierSeedDoesNotGoOnFromAnotherOnesWeights) {
  train_to(100);
  config_.dir = folder_ / "tuned";
  for (const int seed : {50, 100, 50}) {
    config_.resume = {.from = saves_ / ("step-" + std::to_string(seed)), .mode = LoadMode::weights};
    PlainJob job(config_);
    EXPECT_EQ(job.engine.resume().step, 0);
    EXPECT_EQ(job.weight(), seed);
    job.train_to(50);
  }
}

TEST_F(RunTest, AutoLoadsTheSeedOfARunThatHasNotSavedYet) {
  train_to(100);
  for (const auto& [mode, step] : {std::pair(LoadMode::train, 100), std::pair(LoadMode::weights, 0)}) {
    config_.dir = folder_ / ("from-" + std::to_string(step));
    config_.resume = {.from = saves_ / "step-100", .mode = mode};
    train_to(10);
    config_.resume = {};
    PlainJob job(config_);
    EXPECT_EQ(job.engine.resume().step, step);
    EXPECT_EQ(job.weight(), 100);
  }
  fs::remove_all(saves_);
  EXPECT_THAT([&] { train_to(10); }, Fails(Kind::usage, "began from", "step-100", "resume.from = \"none\""));
}

TEST_F(RunTest, AnExportThatIsCopiedIntoANewRunFolderDoesNotBringItsSeed) {
  train_to(50);
  config_.dir = folder_ / "tuned";
  config_.resume = {.from = saves_ / "step-50"};
  config_.streams.push_back(stream_of("export", "hf_export", {.steps = 50}));
  train_to(100);
  fs::create_directories(folder_ / "new/initial");
  fs::copy(folder_ / "tuned/export/step-100", folder_ / "new/initial", fs::copy_options::recursive);
  config_.dir = folder_ / "new";
  config_.resume = {};
  EXPECT_EQ(train_to(1), 0);
}

TEST_F(RunTest, ASeedInTheRunsOwnFolderIsFoundAgainAfterACrash) {
  train_to(100);
  config_.resume = {.from = saves_ / "latest", .mode = LoadMode::weights};
  for (int start = 0; start < 2; ++start) {
    PlainJob job(config_);
    EXPECT_EQ(job.engine.resume().step, 0);
    EXPECT_EQ(job.weight(), 100);
  }
}

TEST_F(RunTest, AMistypedCheckpointStopsTheRunAndChangesNothing) {
  train_to(100);
  config_.resume.from = saves_ / "stpe-50";
  EXPECT_THAT([&] { train_to(200); }, Fails(Kind::usage, "there is no checkpoint at", "Did you mean", "step-50"));
  config_.resume.from = "auto";
  EXPECT_EQ(train_to(100), 100);
}

TEST_F(RunTest, TrainModeSaysWhyAnExportWillNotDo) {
  stream().plugin = "hf_export";
  train_to(50);
  config_.resume.from = saves_ / "step-50";
  EXPECT_THAT([&] { train_to(60); }, Fails(Kind::usage, "needs optimizer state", "resume.mode = \"weights\""));
}

TEST_F(RunTest, AnotherRunsCheckpointsAreReplacedOnlyWithOverwrite) {
  train_to(150);
  const std::string first_run = read_summary(Storage::local(), saves_ / "step-50").run;
  config_.resume.from = "none";
  EXPECT_THAT([&] { train_to(50); }, Fails(Kind::usage, "an earlier run's checkpoints", "run.overwrite"));

  config_.overwrite = true;
  stream().keep.last = 1;
  EXPECT_EQ(train_to(50), 0);
  EXPECT_NE(read_summary(Storage::local(), saves_ / "step-50").run, first_run);
  EXPECT_THAT(saved(), ElementsAre("step-100", "step-150", "step-50"));

  config_.resume.from = "auto";
  EXPECT_EQ(train_to(50), 50);
  config_.overwrite = false;
  EXPECT_THAT([&] { train_to(60); }, Fails(Kind::usage, "belongs to another run"));
}

TEST_F(RunTest, CheckpointsCopiedToANewFolderAreResumed) {
  train_to(100);
  fs::create_directories(folder_ / "copy/a");
  fs::copy(saves_ / "step-100", folder_ / "copy/a/step-100", fs::copy_options::recursive);
  config_.dir = folder_ / "copy";
  EXPECT_EQ(train_to(100), 100);
}

TEST_F(RunTest, OneJobAtATimeHoldsTheFolder) {
  {
    const PlainJob first(config_);
    EXPECT_THAT([&] { PlainJob(config_, {.patience = 0}); }, Fails(Kind::failed, "another job is using"));
  }
  EXPECT_EQ(train_to(1), 0);
}

TEST_F(RunTest, AJobCommitsNothingOnceAnotherHasGotPastItsLock) {
  PlainJob first(config_);
  first.engine.resume();
  first.train_to(50);
  first.engine.save("");
  fs::remove(folder_ / "run/.cairn-lock");
  train_to(100);

  first.train_to(99);
  EXPECT_THAT([&] { first.engine.finish(); }, Fails(Kind::usage, "another job has taken over"));
  EXPECT_THAT(names_in(saves_), ElementsAre("latest", "step-100", "step-50"));
}

TEST_F(RunTest, RanksThatDoNotShareSomeStreamsFolderAreToldAtStartup) {
  config_.streams.push_back(stream_of("b", "ddp_full"));
  fs::create_directories(folder_ / "local/b");
  fs::create_directory_symlink(saves_, folder_ / "local/a");
  const std::vector<std::string> errors = run_ranks(2, [&](Group& steps, Group& commits) {
    Config config = config_;
    if (!steps.leads()) config.dir = folder_ / "local";
    PlainState state;
    const Engine engine(config, {.data = 2}, steps, commits, state, {.patience = 0});
  });
  EXPECT_THAT(errors, testing::Each(testing::ContainsRegex("rank 1 does not see the same .*/b ")));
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
