// Where a run starts from: its newest checkpoint, a rollback or a seed.
#include <gmock/gmock.h>

#include "core/one_stream.h"
#include "repository/resolve.h"
#include "store/file_system.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::UnorderedElementsAre;
using Kind = Error::Kind;

using LineageTest = OneStreamTest<50>;

TEST_F(LineageTest, ARunsOwnExportsNeverBlockItsRestart) {
  config_.streams.push_back(stream_of("export", "hf_export", {.steps = 10}));
  train_to(30);
  EXPECT_EQ(train_to(40), 0);
  EXPECT_THAT(checkpoints_in(folder_ / "run/export"), ElementsAre("step-10", "step-20", "step-30", "step-40"));
}

TEST_F(LineageTest, AStreamOfSomeModelsIsNotResumedFrom) {
  config_.streams.push_back(stream_of("actors", "ddp_full", {.steps = 10}));
  config_.streams[1].models = {"actor"};
  for (const int64_t start : {0, 50}) {
    PlainJob job(config_);
    job.state.add({.model = "actor", .name = "w", .shape = {3}});
    EXPECT_EQ(job.engine.resume().step, start);
    job.train_to(70);
  }
  EXPECT_THAT(read_manifest(FileSystem::local(), folder_ / "run/actors/step-70").catalog->models(),
              ElementsAre("actor"));
  EXPECT_THAT([&] { train_to(80); },
              Fails(Kind::usage, "checkpoint.actors.models names 'actor', which is not tracked"));
}

TEST_F(LineageTest, AfterARollbackTheNewBranchIsKeptAndResumed) {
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
  EXPECT_EQ(resolve_checkpoint(FileSystem::local(), saves_), saves_ / "step-250");
}

TEST_F(LineageTest, ARollbackHoldsEvenIfTheRunDiesBeforeItSaves) {
  train_to(200);
  config_.resume.from = saves_ / "step-50";
  train_to(60);
  config_.resume.from = "auto";
  EXPECT_EQ(train_to(60), 50);
}

TEST_F(LineageTest, ANamedCheckpointSeedsALineageOnceUnlessAskedToBranch) {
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

TEST_F(LineageTest, TheOriginalCommandGoesOnFromARollback) {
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

TEST_F(LineageTest, GoingBackToAnEarlierSeedDoesNotGoOnFromAnotherOnesWeights) {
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

TEST_F(LineageTest, AutoLoadsTheSeedOfARunThatHasNotSavedYet) {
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

TEST_F(LineageTest, AnExportThatIsCopiedIntoANewRunFolderDoesNotBringItsSeed) {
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

TEST_F(LineageTest, ASeedInTheRunsOwnFolderIsFoundAgainAfterACrash) {
  train_to(100);
  config_.resume = {.from = saves_ / "latest", .mode = LoadMode::weights};
  for (int start = 0; start < 2; ++start) {
    PlainJob job(config_);
    EXPECT_EQ(job.engine.resume().step, 0);
    EXPECT_EQ(job.weight(), 100);
  }
}

TEST_F(LineageTest, AMistypedCheckpointStopsTheRunAndChangesNothing) {
  train_to(100);
  config_.resume.from = saves_ / "stpe-50";
  EXPECT_THAT([&] { train_to(200); }, Fails(Kind::usage, "there is no checkpoint at", "Did you mean", "step-50"));
  config_.resume.from = "auto";
  EXPECT_EQ(train_to(100), 100);
}

TEST_F(LineageTest, TrainModeSaysWhyAnExportWillNotDo) {
  stream().plugin = "hf_export";
  train_to(50);
  config_.resume.from = saves_ / "step-50";
  EXPECT_THAT([&] { train_to(60); }, Fails(Kind::usage, "needs optimizer state", "resume.mode = \"weights\""));
}

}  // namespace
}  // namespace cairn::test
