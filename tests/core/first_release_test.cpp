// Run folders that have only what 1.0 recorded of their history.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "core/one_stream.h"
#include "manifest/sealed.h"
#include "repository/resolve.h"
#include "store/file_system.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;

class FirstReleaseTest : public OneStreamTest<10> {
 protected:
  FirstReleaseTest() { stream().keep.last = 2; }

  /// Trains, and then takes out of the folder all that 1.0 would not have written.
  void train_as_1_0_to(int64_t step) {
    train_to(step);
    FileSystem& storage = FileSystem::local();
    for (const Listed& one : list_run(storage, config_.dir)) {
      Manifest manifest = read_manifest(storage, one.path);
      manifest.folder = {};
      manifest.lineage.id = numbered_id(manifest.run, manifest.lineage.branch);
      write_file(one.path / "cairn.json", encode_manifest(manifest));
    }
    const Path path = Path(config_.dir) / kRunRecordName;
    Json record = Json::parse(read_file(path));
    record["lineage"].erase("id");
    write_file(path, seal(1, {{"run", record["run"].dump()},
                              {"lineage", record["lineage"].dump()},
                              {"seed_sequence", record["seed_sequence"].dump()},
                              {"earlier", "[]"},
                              {"earlier_damage", "[]"}}));
  }
};

TEST_F(FirstReleaseTest, ARunGoesOnAndPrunesWhatItHad) {
  train_as_1_0_to(30);
  EXPECT_THAT(log_of([&] { EXPECT_EQ(train_to(50), 30); }), testing::Not(testing::HasSubstr("warning")));
  EXPECT_THAT(saved(), ElementsAre("step-40", "step-50"));
}

TEST_F(FirstReleaseTest, ARollbackHoldsEvenAgainstABackupsRecord) {
  stream().keep = {};
  train_as_1_0_to(40);
  shell("cp -a run backup");
  config_.resume.from = saves_ / "step-10";
  train_as_1_0_to(15);
  config_.resume = {};
  EXPECT_EQ(resolve_checkpoint(FileSystem::local(), saves_), saves_ / "step-10");
  train_as_1_0_to(20);
  shell("cp backup/cairn-run.json run");
  stream().keep.last = 1;
  EXPECT_EQ(train_to(30), 20);
  EXPECT_EQ(resumed_step(), 30);
  EXPECT_THAT(saved(), ElementsAre("step-20.branch-0", "step-30", "step-30.branch-0", "step-40"));
}

TEST_F(FirstReleaseTest, CopiesThatWereTrainedApartAreKnownByTheirCounters) {
  train_as_1_0_to(20);
  shell("cp -a run fork");
  train_as_1_0_to(40);
  go_to("fork");
  stream().every.steps = 25;
  train_as_1_0_to(50);
  go_to("run");
  shell("cp -a fork/. run");
  EXPECT_THAT([&] { train_to(60); }, Fails(Error::Kind::usage, "have diverged", "step-40", "step-50"));
}

TEST_F(FirstReleaseTest, CopiesWhoseCountersAgreeAreKnownByWhereTheyResumedAndTheOtherIsKept) {
  train_as_1_0_to(20);
  shell("cp -a run fork");
  train_as_1_0_to(40);
  go_to("fork");
  train_as_1_0_to(60);
  go_to("run");
  shell("cp -a fork/. run");
  EXPECT_THAT([&] { train_to(70); }, Fails(Error::Kind::usage, "have diverged", "step-40", "step-60"));
  config_.resume.from = saves_ / "step-60";
  train_to(70);
  config_.resume = {};
  EXPECT_EQ(train_to(90), 70);
  EXPECT_THAT(saved(), ElementsAre("step-30", "step-40", "step-80", "step-90"));
}

TEST_F(FirstReleaseTest, RequeuesAreNoDivergence) {
  stream().keep = {};
  config_.streams.push_back(stream_of("b", "ddp_full", {.steps = 20}));
  config_.streams.push_back(stream_of("export", "hf_export", {.steps = 5}));
  for (const int64_t step : {15, 15, 27, 40, 60}) train_as_1_0_to(step);
  for (Stream& one : config_.streams) one.keep.last = 1;
  EXPECT_EQ(train_to(80), 60);
  EXPECT_THAT(saved(), ElementsAre("step-80"));
  EXPECT_THAT(checkpoints_in(folder_ / "run/b"), ElementsAre("step-80"));
}

TEST_F(FirstReleaseTest, AForksCheckpointBesideTheStreamsIsNotAdopted) {
  train_as_1_0_to(20);
  shell("cp -a run fork");
  go_to("fork");
  train_as_1_0_to(60);
  go_to("run");
  shell("mkdir run/baseline && cp -a fork/a/step-60 run/baseline");
  EXPECT_EQ(train_to(30), 20);
  EXPECT_EQ(resumed_step(), 30);
}

TEST_F(FirstReleaseTest, ACopyThatWentOnUnderTheFirstReleaseIsAnotherHistory) {
  train_as_1_0_to(20);
  shell("cp -a run fork");
  train_to(30);
  go_to("fork");
  train_as_1_0_to(60);
  go_to("run");
  shell("cp -a fork/. run");
  EXPECT_THAT([&] { train_to(70); }, Fails(Error::Kind::usage, "have diverged", "step-30", "step-60"));
}

TEST_F(FirstReleaseTest, WhatItSavedThroughALinkIsNotPrunedByACopy) {
  train_as_1_0_to(20);
  shell("mv run/a disk && ln -s ../disk run/a && cp -a run fork");
  go_to("fork");
  EXPECT_EQ(train_to(60), 20);
  EXPECT_THAT(saved(), ElementsAre("step-10", "step-20", "step-50", "step-60"));
}

}  // namespace
}  // namespace cairn::test
