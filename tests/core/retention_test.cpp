// Which checkpoints a run keeps, and which it prunes.
#include <gmock/gmock.h>

#include <cmath>
#include <cstring>

#include "core/one_stream.h"
#include "store/file_system.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

using RetentionTest = OneStreamTest<50>;

TEST_F(RetentionTest, TheKeepLimitHoldsAcrossRestartsAndLatestFollows) {
  stream().keep.last = 2;
  train_to(120);
  EXPECT_EQ(train_to(220), 100);
  EXPECT_THAT(saved(), ElementsAre("step-150", "step-200"));
  EXPECT_EQ(fs::read_symlink(saves_ / "latest"), "step-200");
}

TEST_F(RetentionTest, OnlyTheStreamsOwnCheckpointsArePruned) {
  stream().keep.last = 1;
  train_to(50);
  fs::copy(saves_ / "step-50", saves_ / "keeper", fs::copy_options::recursive);
  write_file(saves_ / "notes/ideas.txt", "mine");
  write_file(saves_ / "step-100/mine.txt", "in the way");
  train_to(150);
  EXPECT_THAT(saved(), ElementsAre("keeper", "notes", "step-100.moved", "step-150"));
  EXPECT_EQ(read_file(saves_ / "step-100.moved/mine.txt"), "in the way");
}

TEST_F(RetentionTest, ALinkNamedBestIsTheUsersUnlessTheStreamKeepsTheBest) {
  train_to(50);
  fs::create_directory_symlink("step-50", saves_ / "best");
  train_to(100);
  EXPECT_EQ(fs::read_symlink(saves_ / "best"), "step-50");
}

TEST_F(RetentionTest, TheBestIsKeptByItsMetric) {
  stream().keep = {.best = 1, .metric = "reward", .prefer = Prefer::highest};
  train_to(250, [](int64_t step) { return Step{.metrics = {{"reward", -std::abs(static_cast<double>(step) - 100)}}}; });
  EXPECT_THAT(saved(), ElementsAre("step-100", "step-250"));
}

TEST_F(RetentionTest, WeightsThatDivergeDoNotEvictTheLastFiniteCheckpoint) {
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

TEST_F(RetentionTest, AStreamThatTurnsToExportsKeepsItsLastResumableCheckpoint) {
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

TEST_F(RetentionTest, AStreamOfSomeModelsThatTurnsToExportsKeepsItsOptimizerState) {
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
  EXPECT_TRUE(read_summary(FileSystem::local(), saves_ / "step-50").resumable);
}

}  // namespace
}  // namespace cairn::test
