// Hosts that return with checkpoints of a history that has ended, and run folders that are copied or rolled back.
#include "local/hosts.h"

namespace cairn::test {
namespace {

using namespace testing;

using HistoryTest = HostsTest;

TEST_F(HistoryTest, HostsThatReturnAfterTheRunHasGoneOnDoNoHarm) {
  train_to({"a", "b"}, 18);
  EXPECT_EQ(train_to({"x", "y"}, 12), "durable/step-10");
  EXPECT_EQ(train_to({"a", "x", "b", "y"}, 14), "fast/step-12");
  for (const char* host : {"a", "b", "x"})
    EXPECT_THAT(checkpoints_in(stream_on(host)), ElementsAre("step-12", "step-14"));
}

TEST_F(HistoryTest, NorDoTheyIfTheirCheckpointsHaveTheSameNames) {
  train_to({"a", "b"}, 14);
  train_in_history(1, {"x", "y"}, 14);
  run({"a", "x", "b", "y"}, [](HostsJob& job) {
    job.history = 1;
    EXPECT_EQ(job.resume().step, 14);
  });
}

TEST_F(HistoryTest, NorDoTheyIfOnlyTheDurableStreamShowsThatItHasGoneOn) {
  train_to({"a", "b"}, 18);
  durable().every.steps = 11;
  train_to({"x", "y"}, 11);
  EXPECT_EQ(train_to({"a", "b"}, 22), "durable/step-11");
  EXPECT_EQ(resumed({"x", "y"}), "durable/step-22");
}

TEST_F(HistoryTest, NorIfItHasGoneOnWithoutItsLocalStream) {
  train_to({"a", "b"}, 18);
  const Stream local = fast();
  durable().every.steps = 11;
  config_.streams.erase(config_.streams.begin());
  train_to({"a", "b"}, 11);
  EXPECT_THAT(take_log(), HasSubstr("had [checkpoint.fast] with local.dir = \"" + local.local.dir + "\""));
  config_.streams.insert(config_.streams.begin(), local);
  EXPECT_EQ(resumed({"a", "b"}), "durable/step-11");
}

TEST_F(HistoryTest, LostCopiesDoNotDisplaceANewerCheckpointOfTheSameName) {
  train_to({"a", "b"}, 14);
  train_in_history(1, {"x", "y", "z"}, 14);
  EXPECT_EQ(resumed({"a", "x"}), "fast/step-14");
  EXPECT_THAT(take_log(), HasSubstr("another checkpoint of that name"));
  EXPECT_THAT(checkpoints_in(stream_on("x")), ElementsAre("step-12", "step-14"));
  run({"x", "y"}, [](HostsJob& job) {
    job.history = 1;
    EXPECT_EQ(job.resume().step, 14);
  });
}

TEST_F(HistoryTest, AStartOnTheWrongHostsThatSavesNothingCostsNothing) {
  train_to({"a", "b", "c"}, 17);
  EXPECT_EQ(resumed({"x", "y"}), "durable/step-10");
  EXPECT_EQ(resumed({"a", "b", "c"}), "fast/step-16");
}

TEST_F(HistoryTest, AJobThatLooksInAnotherFolderDoesNotStartOver) {
  train_to({"a", "b"}, 4);
  const std::string old = std::exchange(fast().local.dir, folder_ / "other/{host}");
  EXPECT_THAT(error_of({"a", "b"}, &HostsJob::resume), AllOf(HasSubstr(old), HasSubstr("will not start over")));
  fast().local.dir = old;
  EXPECT_EQ(resumed({"a", "b"}), "fast/step-4");
  EXPECT_THAT(take_log(), Not(HasSubstr("SIGKILL")));
}

TEST_F(HistoryTest, NorDoesItGoBackToTheWeightsThatItBeganFrom) {
  train_to({"a", "b"}, 10);
  config_.resume.from = config_.dir + "/durable/step-10";
  config_.dir = folder_ / "tuned";
  train_to({"a", "b"}, 14);
  fast().local.dir = folder_ / "other/{host}";
  EXPECT_THAT(error_of({"a", "b"}, &HostsJob::resume), HasSubstr("will not start over"));
}

TEST_F(HistoryTest, ACopyOfTheRunFolderMayHaveALocalFolderOfItsOwn) {
  train_to({"a", "b"}, 4);
  ASSERT_TRUE(succeeds("cd " + folder_.path().string() + " && cp -a run fork"));
  config_.dir = folder_ / "fork";
  fast().local.dir = folder_ / "other/{host}";
  EXPECT_EQ(resumed({"a", "b"}), "");
  EXPECT_THAT(take_log(), Not(HasSubstr("the last job had")));
}

TEST_F(HistoryTest, AJobThatMayLeaveWorkBehindSaysHowToKeepIt) {
  train_to({"a", "b", "c"}, 4);
  EXPECT_THAT(take_log(), Not(HasSubstr("SIGKILL")));
  EXPECT_EQ(resumed({"x", "y"}), "");
  EXPECT_THAT(take_log(), HasSubstr("SIGKILL"));
  EXPECT_EQ(train_to({"a", "b", "c"}, 10), "fast/step-4");
  EXPECT_EQ(resumed({"a", "x"}), "durable/step-10");
  EXPECT_THAT(take_log(), Not(HasSubstr("SIGKILL"))) << "they have nothing newer";
  train_to({"a", "b", "c"}, 14);
  EXPECT_EQ(resumed({"a", "x"}), "durable/step-10");
  EXPECT_THAT(take_log(), HasSubstr("SIGKILL"));
  EXPECT_EQ(resumed({"a", "b", "c"}), "fast/step-14");
}

TEST_F(HistoryTest, ARollbackHoldsOnHostsThatWereAway) {
  train_to({"a", "b"}, 24);
  config_.resume.from = folder_ / "run/durable/step-10";
  EXPECT_EQ(resumed({"x", "y"}), "durable/step-10");
  EXPECT_EQ(train_to({"a", "b"}, 12), "durable/step-10");
  EXPECT_THAT(checkpoints_in(stream_on("a")), ElementsAre("step-12"));
  EXPECT_EQ(resumed({"b", "x"}), "fast/step-12");
  config_.resume.from = "auto";
  EXPECT_EQ(resumed({"a", "b", "x"}), "fast/step-12");
}

TEST_F(HistoryTest, ACopyOfTheRunFolderNeitherTakesNorDeletesTheOriginalsCheckpoints) {
  train_to({"a", "b"}, 14);
  ASSERT_TRUE(succeeds("cd " + folder_.path().string() + " && cp -a run fork"));
  config_.dir = folder_ / "fork";
  run({"a", "b"}, [](HostsJob& job) {
    EXPECT_EQ(job.resume().step, 10);
    job.train_to(18);
    job.engine.finish();
  });
  EXPECT_THAT(take_log(), HasSubstr("it was saved for the run folder"));
  config_.dir = folder_ / "run";
  EXPECT_EQ(resumed({"a", "b"}), "fast/step-14");
}

TEST_F(HistoryTest, ARunFolderThatIsMovedOrLosesItsRecordKeepsItsLocalCheckpoints) {
  train_to({"a", "b"}, 14);
  std::filesystem::rename(config_.dir, folder_ / "moved");
  config_.dir = folder_ / "moved";
  EXPECT_EQ(train_to({"a", "b"}, 16), "fast/step-14");
  std::filesystem::remove(folder_ / "moved/cairn-run.json");
  EXPECT_EQ(train_to({"a", "b"}, 18), "fast/step-16");
  EXPECT_EQ(resumed({"a", "b"}), "fast/step-18");
}

TEST_F(HistoryTest, SavingAStepAgainReplacesItsCheckpoint) {
  train_to({"a", "b"}, 4);
  run({"a", "b"}, [](HostsJob& job) {
    job.resume();
    job.engine.save("fast");
  });
  EXPECT_THAT(checkpoints_in(stream_on("b")), ElementsAre("step-2", "step-4.v2"));
  EXPECT_EQ(train_to({"b", "a"}, 8), "fast/step-4.v2");
  EXPECT_THAT(checkpoints_in(stream_on("b")), ElementsAre("step-6", "step-8"));
}

TEST_F(HistoryTest, AnExportThatACrashHasUndoneIsReplacedAsUsual) {
  config_.streams.push_back(stream_of("export", "hf_export", {.steps = 13}));
  train_to({"a", "b"}, 13);
  EXPECT_EQ(train_to({"a", "b"}, 13), "fast/step-12");
  EXPECT_THAT(checkpoints_in(folder_ / "run/export"), ElementsAre("step-13"));
}

}  // namespace
}  // namespace cairn::test
