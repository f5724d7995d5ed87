// What becomes of the local checkpoints when a job stops or a run finishes.
#include "conformance/faulty_file_system.h"
#include "local/hosts.h"

namespace cairn::test {
namespace {

using namespace testing;

class FinishTest : public HostsTest {
 protected:
  std::string finish_at(int64_t step, const Step& last = {}) {
    return error_of({"a", "b"}, [&](HostsJob& job) {
      job.resume();
      job.train_to(step, last);
      job.engine.finish();
    });
  }
};

TEST_F(FinishTest, AFinishedRunLeavesNothingOnItsHosts) {
  for (const bool says_so : {false, true}) {
    std::filesystem::remove_all(config_.dir);
    // The second time, it has nothing to do.
    for (int time = 0; time < 2; ++time) {
      EXPECT_EQ(finish_at(14, {.finished = says_so}), "");
      for (const char* host : {"a", "b"}) EXPECT_THAT(names_in(folder_ / "scratch" / host), IsEmpty());
    }
    EXPECT_THAT(checkpoints_in(folder_ / "run/durable"), ElementsAre("step-10", "step-14"));
  }
}

TEST_F(FinishTest, AStopSavesToTheDurableStreamAloneAndDeletesNothing) {
  EXPECT_EQ(finish_at(14, {.stop = true}), "");
  EXPECT_THAT(checkpoints_in(stream_on("a")), ElementsAre("step-10", "step-12"));
  EXPECT_EQ(resumed({"x", "y"}), "durable/step-14");
}

TEST_F(FinishTest, IfTheDurableSaveFailsTheHostsTakeTheLastState) {
  FaultyFileSystem full([](std::string_view operation, const Path& path) {
    if (operation == "write" && path.string().find("/durable/") != std::string::npos && path.has_extension()) {
      throw Error(Error::Kind::io, "Disk quota exceeded");
    }
  });
  disks_["b"] = &full;
  EXPECT_THAT(finish_at(7), HasSubstr("durable could not save step 7"));
  disks_.clear();
  EXPECT_EQ(resumed({"a", "b"}), "fast/step-7");
  EXPECT_EQ(finish_at(7), "");
  EXPECT_THAT(names_in(folder_ / "scratch/a"), IsEmpty());
  EXPECT_EQ(resumed({"a", "b"}), "durable/step-7");
}

TEST_F(FinishTest, WithOnlyAnExportToShowForItARunWarnsAndKeepsItsLocalCheckpoints) {
  durable().plugin = "hf_export";
  EXPECT_EQ(finish_at(5), "");
  EXPECT_THAT(take_log(), HasSubstr("only local streams store the training state"));
  EXPECT_EQ(resumed({"a", "b"}), "fast/step-5");
}

TEST_F(FinishTest, WhatAUserHasPutOrRenamedThereStays) {
  train_to({"a", "b"}, 4);
  write_file(stream_on("a") / "step-4/notes.txt", "mine");
  std::filesystem::rename(stream_on("b") / "step-2", stream_on("b") / "for-later");
  EXPECT_EQ(finish_at(9), "");
  EXPECT_EQ(read_file(stream_on("a") / "step-4/notes.txt"), "mine");
  EXPECT_THAT(checkpoints_in(stream_on("b")), ElementsAre("for-later"));
}

TEST_F(FinishTest, APartWithADamagedManifestStaysOnlyIfItHasBeenRenamed) {
  train_to({"a", "b"}, 4);
  for (const char* host : {"a", "b"}) write_file(stream_on(host) / "step-2/cairn.json", "{}");
  std::filesystem::rename(stream_on("b") / "step-2", stream_on("b") / "keep-step-2");
  train_to({"a", "b"}, 8);
  EXPECT_THAT(checkpoints_in(stream_on("a")), ElementsAre("step-6", "step-8"));
  EXPECT_EQ(finish_at(9), "");
  EXPECT_THAT(checkpoints_in(stream_on("b")), ElementsAre("keep-step-2"));
}

TEST_F(FinishTest, AStateThatOnlyTheHostsHaveIsSavedAlthoughItsStepIsDurable) {
  run({"a", "b"}, [&](HostsJob& job) {
    job.resume();
    job.train_to(20);
    job.engine.load_weights(folder_ / "run/durable/step-10", "");
    job.engine.save("fast");
  });
  const std::string loaded = read_summary(Store::local(), stream_on("a") / "step-20.v2").content;
  run({"a", "b"}, [](HostsJob& job) {
    job.engine.resume();
    job.engine.finish();
  });
  EXPECT_THAT(names_in(folder_ / "scratch/a"), IsEmpty());
  EXPECT_EQ(read_summary(Store::local(), folder_ / "run/durable/step-20").content, loaded);
}

TEST_F(FinishTest, TrainingMayGoOnAfterAFinish) {
  run({"a", "b"}, [](HostsJob& job) {
    job.resume();
    job.train_to(3);
    job.engine.finish();
    job.train_to(8);
  });
  EXPECT_THAT(checkpoints_in(stream_on("a")), ElementsAre("step-6", "step-8"));
  EXPECT_EQ(resumed({"b", "new"}), "fast/step-8");
}

}  // namespace
}  // namespace cairn::test
