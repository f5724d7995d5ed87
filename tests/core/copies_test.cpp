// Run folders that have been copied, moved, merged or restored from a backup.
#include <gmock/gmock.h>

#include "core/one_stream.h"
#include "repository/resolve.h"
#include "store/file_system.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using Kind = Error::Kind;

class CopiesTest : public OneStreamTest<10> {
 protected:
  CopiesTest() { stream().keep.last = 2; }

  /// Copies the run at step 20, trains it and its fork apart, and copies the fork over it.
  void train_apart_and_merge(int64_t original_to, int64_t fork_to) {
    train_to(20);
    shell("cp -a run fork");
    train_to(original_to);
    go_to("fork");
    train_to(fork_to);
    go_to("run");
    shell("cp -a fork/. run");
  }

  void roll_back_to(const std::string& name, int64_t train_on_to) {
    config_.resume.from = saves_ / name;
    train_to(train_on_to);
    config_.resume = {};
  }
};

TEST_F(CopiesTest, HistoriesThatHaveDivergedStopTheRunAndNeitherIsPruned) {
  train_apart_and_merge(40, 80);
  const std::vector<std::string> before = saved();
  EXPECT_THAT([&] { train_to(100); },
              Fails(Kind::usage, "have diverged", "a/step-40 (step 40", "a/step-80 (step 80", "--set resume.from="));
  EXPECT_THAT([&] { resolve_checkpoint(FileSystem::local(), saves_); }, Fails(Kind::usage, "diverged", "Name one"));
  EXPECT_EQ(saved(), before);
}

TEST_F(CopiesTest, NamingOneHistorySettlesItAndTheOtherIsKept) {
  train_apart_and_merge(40, 80);
  config_.resume.from = saves_ / "step-80";
  EXPECT_EQ(train_to(100), 80);
  EXPECT_EQ(train_to(110), 100) << "the same command, requeued";
  config_.resume = {};
  EXPECT_EQ(resumed_step(), 110);
  EXPECT_THAT(saved(), ElementsAre("step-100", "step-110", "step-30", "step-40"));
}

TEST_F(CopiesTest, TheHistoryThatIsBehindCanBeChosenToo) {
  train_apart_and_merge(40, 80);
  roll_back_to("step-40", 70);
  EXPECT_EQ(resumed_step(), 70);
  EXPECT_THAT(saved(), ElementsAre("step-60", "step-70", "step-70.branch-0", "step-80"));
}

TEST_F(CopiesTest, ARollbackInOneCopyDoesNotAbandonWhatTheOtherHasTrainedSince) {
  train_to(20);
  shell("cp -a run fork");
  train_to(60);
  go_to("fork");
  roll_back_to("step-10", 15);
  go_to("run");
  shell("cp -a fork/. run");
  EXPECT_THAT([&] { train_to(100); }, Fails(Kind::usage, "have diverged", "a/step-60", "a/step-10"));
}

TEST_F(CopiesTest, ASeedThatComesBackAfterItsBranchWentOnWithoutItIsAnotherHistory) {
  stream().keep = {};
  train_to(40);
  roll_back_to("step-30", 35);
  shell("mv run/a/step-30 away");
  finish_at(25);
  shell("mv away run/a/step-30");
  EXPECT_THAT([&] { train_to(100); }, Fails(Kind::usage, "have diverged", "a/step-25", "a/step-30"));
}

TEST_F(CopiesTest, AnOldBackupRestoredOverTheRunIsNoDivergence) {
  train_to(20);
  shell("cp -a run backup");
  train_to(40);
  train_to(60);
  shell("cp -a backup/. run");
  EXPECT_EQ(train_to(70), 60);
  EXPECT_THAT(saved(), ElementsAre("step-60", "step-70"));
}

TEST_F(CopiesTest, ABackupsRunRecordDoesNotUndoALaterRollback) {
  stream().keep = {.last = 2, .every_steps = 50};
  train_to(100);
  shell("cp -a run backup");
  roll_back_to("step-50", 70);
  shell("cp -a backup/. run");
  EXPECT_THAT(log_of([&] { EXPECT_EQ(resumed_step(), 70); }), HasSubstr("cairn-run.json is older than"));
}

TEST_F(CopiesTest, ABackupOfTheRunThatThisOneOverwroteIsNotResumedInSilence) {
  train_to(100);
  shell("cp -a run backup");
  Config afresh = config_;
  afresh.resume.from = "none";
  afresh.overwrite = true;
  {
    PlainJob job(afresh);
    job.engine.resume();
    job.train_to(20);
  }
  shell("cp -a backup/. run");
  EXPECT_THAT([&] { train_to(110); }, Fails(Kind::usage, "have diverged", "a/step-20", "a/step-100"));
}

TEST_F(CopiesTest, TheExportsOfTwoCopiesAreNotTakenForOnesThatACrashUndid) {
  stream().every.steps = 20;
  config_.streams.push_back(stream_of("export", "hf_export", {.steps = 2}));
  config_.streams[1].keep.last = 1;
  train_apart_and_merge(24, 28);
  EXPECT_EQ(train_to(40), 20);
  EXPECT_THAT(checkpoints_in(folder_ / "run/export"), ElementsAre("step-24.earlier", "step-28.earlier", "step-40"));
}

class AnyCopyTest : public CopiesTest, public testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(, AnyCopyTest, testing::Values("cp -a", "cp -rL", "cp -al", "cp -rlL", "mv"));

TEST_P(AnyCopyTest, IsAnOrdinaryRun) {
  stream().keep = {.last = 1, .best = 1, .metric = "loss"};
  const auto improving = [](int64_t step) { return Step{.metrics = {{"loss", -static_cast<double>(step)}}}; };
  train_to(20, improving);
  shell(std::string(GetParam()) + " run copy");
  go_to("copy");
  EXPECT_THAT(log_of([&] { EXPECT_EQ(train_to(40, improving), 20); }), testing::Not(HasSubstr("warning")));
  EXPECT_THAT(names_in(saves_), ElementsAre("best", "latest", "step-40"));
  EXPECT_EQ(fs::read_symlink(saves_ / "latest"), "step-40");
  EXPECT_EQ(fs::read_symlink(saves_ / "best"), "step-40");
}

TEST_F(CopiesTest, ACopiedLatestIsKeptWhereItIsTheOnlySoundCopy) {
  train_to(20);
  shell("cp -rL run copy");
  go_to("copy");
  flip_byte(file_with(saves_ / "step-20", "model-"), 4100);
  EXPECT_EQ(resumed_step(), 20);
  EXPECT_THAT(saved(), ElementsAre("step-10", "step-20", "step-20.copy", "step-20.damaged"));
}

TEST_F(CopiesTest, AHardLinkedCopyTrainsBesideItsOriginalWhichStaysLocked) {
  PlainJob original(config_);
  original.engine.resume();
  original.train_to(10);
  original.engine.save("");
  shell("cp -al run copy");
  EXPECT_THAT([&] { PlainJob(config_, {.patience = 0}); }, Fails(Kind::failed, "another job is using"));
  go_to("copy");
  EXPECT_EQ(train_to(40), 10);
  original.engine.finish();
}

TEST_F(CopiesTest, ADanglingLatestIsSaidToBeOneAndTheAdviceWorks) {
  train_to(20);
  fs::remove_all(saves_ / "step-20");
  EXPECT_THAT([&] { resolve_checkpoint(FileSystem::local(), saves_ / "latest"); },
              Fails(Kind::usage, "is a link to something that is gone", "name " + saves_.string() + " instead"));
  EXPECT_EQ(resolve_checkpoint(FileSystem::local(), saves_), saves_ / "step-10");
  EXPECT_THAT(usage_error_of([&] { resolve_checkpoint(FileSystem::local(), saves_ / "latset"); }),
              testing::Not(HasSubstr("Did you mean")));
}

}  // namespace
}  // namespace cairn::test
