// Whose a run's folder is, and who may use it.
#include <gmock/gmock.h>
#include <sys/stat.h>

#include "core/one_stream.h"
#include "core/thread_group.h"
#include "store/file_system.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using Kind = Error::Kind;

using RunFolderTest = OneStreamTest<50>;

TEST_F(RunFolderTest, AnotherRunsCheckpointsAreReplacedOnlyWithOverwrite) {
  train_to(150);
  const std::string first_run = read_summary(FileSystem::local(), saves_ / "step-50").run;
  config_.resume.from = "none";
  EXPECT_THAT([&] { train_to(50); }, Fails(Kind::usage, "an earlier run's checkpoints", "run.overwrite"));

  config_.overwrite = true;
  stream().keep.last = 1;
  EXPECT_EQ(train_to(50), 0);
  EXPECT_NE(read_summary(FileSystem::local(), saves_ / "step-50").run, first_run);
  EXPECT_THAT(saved(), ElementsAre("step-100", "step-150", "step-50"));

  config_.resume.from = "auto";
  EXPECT_EQ(train_to(50), 50);
  config_.overwrite = false;
  EXPECT_THAT([&] { train_to(60); }, Fails(Kind::usage, "belongs to another run"));
}

TEST_F(RunFolderTest, CheckpointsCopiedToANewFolderAreResumed) {
  train_to(100);
  fs::create_directories(folder_ / "copy/a");
  fs::copy(saves_ / "step-100", folder_ / "copy/a/step-100", fs::copy_options::recursive);
  config_.dir = folder_ / "copy";
  EXPECT_EQ(train_to(100), 100);
}

TEST_F(RunFolderTest, OneJobAtATimeHoldsTheFolder) {
  {
    const PlainJob first(config_);
    EXPECT_THAT([&] { PlainJob(config_, {.patience = 0}); }, Fails(Kind::failed, "another job is using"));
  }
  EXPECT_EQ(train_to(1), 0);
}

TEST_F(RunFolderTest, AJobCommitsNothingOnceAnotherHasGotPastItsLock) {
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

TEST_F(RunFolderTest, RanksThatDoNotShareSomeStreamsFolderAreToldAtStartup) {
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

TEST_F(RunFolderTest, FilesGetThePermissionsThatTheUmaskAllows) {
  const mode_t before = umask(002);
  finish_at(10);
  umask(before);
  for (const auto& entry : fs::recursive_directory_iterator(config_.dir)) {
    EXPECT_EQ(static_cast<int>(entry.status().permissions()) & 0777, entry.is_directory() ? 0775 : 0664) << entry;
  }
}

}  // namespace
}  // namespace cairn::test
