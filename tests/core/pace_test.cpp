// How saves keep pace with training, and what a run says of the cost of each.
#include <gmock/gmock.h>

#include "core/one_stream.h"
#include "store/file_system.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;

using PaceTest = OneStreamTest<10>;

TEST_F(PaceTest, ASaveThatIsDueWaitsForTheOneBeforeSoNothingQueuesOrIsSkipped) {
  stream().every.steps = 1;
  PlainJob job(config_);
  job.engine.resume();
  for (size_t step = 1; step <= 9; ++step) {
    job.train_to(static_cast<int64_t>(step));
    EXPECT_GE(saved().size(), step - 1);
  }
  job.engine.finish();
  EXPECT_EQ(saved().size(), 9);
}

TEST_F(PaceTest, EachCommitIsToldOnceWithItsCost) {
  for (const SaveMode mode : {SaveMode::sync, SaveMode::async, SaveMode::overlap}) {
    std::filesystem::remove_all(config_.dir);
    stream().mode = mode;
    std::vector<SaveStats> told;
    PlainJob job(config_);
    job.engine.on_saved([&](const SaveStats& stats) { told.push_back(stats); });
    job.engine.resume();
    job.train_to(15);
    job.engine.finish();
    ASSERT_THAT(told, ElementsAre(testing::Field(&SaveStats::step, 10), testing::Field(&SaveStats::step, 15)));
    EXPECT_EQ(told[0].stream, "a");
    EXPECT_EQ(told[0].path, saves_ / "step-10");
    EXPECT_EQ(told[0].bytes, read_summary(FileSystem::local(), told[0].path).bytes);
    EXPECT_GT(told[0].blocked_seconds, 0);
    EXPECT_GT(told[0].commit_seconds, 0);
    EXPECT_GE(told[1].blocked_seconds, told[1].commit_seconds);
  }
}

}  // namespace
}  // namespace cairn::test
