#include <gmock/gmock.h>

#include <cmath>

#include "conformance/faulty_file_system.h"
#include "core/plain_job.h"
#include "repository/listing.h"

namespace cairn::test {
namespace {

using Steps = std::vector<int64_t>;

Steps saved_steps(const Path& folder) {
  Steps steps;
  for (const Listed& listed : list_stream(FileSystem::local(), folder)) steps.push_back(listed.summary->progress.step);
  return steps;
}

/// Each step takes 10 s, an epoch has 5 steps, and episodes end at the squares.
class ScheduleTest : public testing::Test {
 protected:
  void train(const Config& config, int64_t steps, FileSystem& storage = FileSystem::local()) {
    PlainJob job(config, {.store = storage, .clock = [this] { return now_.load(); }});
    job.engine.resume();
    job.train_to(steps, [this](int64_t step) {
      now_ += 10;
      const auto root = std::llround(std::sqrt(step));
      return Step{.ends_epoch = step % 5 == 0, .ends_episode = root * root == step};
    });
  }

  Config config_for(const std::string& run, const Every& every) {
    return {.dir = folder_ / run, .streams = {stream_of("a", "ddp_full", every)}};
  }

  TemporaryFolder folder_;
  std::atomic<double> now_ = 1000;
};

const std::vector<std::pair<Every, Steps>> kSchedules{
    {{}, {}},
    {{.steps = 6}, {6, 12, 18}},
    {{.epochs = 2}, {10, 20}},
    {{.episodes = 2}, {4, 16}},
    {{.seconds = 70}, {7, 14}},
    {{.seconds = 45}, {5, 9, 14, 18}},
    // Neither resets the other, and a step at which both fire is saved once.
    {{.steps = 6, .seconds = 40}, {4, 6, 8, 12, 16, 18, 20}},
    {{.steps = 10, .epochs = 2, .episodes = 3}, {9, 10, 20}}};

TEST_F(ScheduleTest, EachConditionCountsByItself) {
  for (size_t i = 0; i < kSchedules.size(); ++i) {
    const Config config = config_for(std::to_string(i), kSchedules[i].first);
    train(config, 20);
    EXPECT_EQ(saved_steps(Path(config.dir) / "a"), kSchedules[i].second) << "schedule " << i;
  }
}

TEST_F(ScheduleTest, AResumeKeepsTheScheduleOfAnUnbrokenRun) {
  for (size_t i = 0; i < kSchedules.size(); ++i) {
    Config config = config_for(std::to_string(i), kSchedules[i].first);
    config.streams.push_back(stream_of("b", "zero_sharded", {.steps = 11}));
    train(config, 11);
    now_ += 12345;
    train(config, 20);
    EXPECT_EQ(saved_steps(Path(config.dir) / "a"), kSchedules[i].second) << "schedule " << i;
  }
}

TEST_F(ScheduleTest, OverheadSavesAsOftenAsItsShareAllows) {
  // A save costs 2 s, which at 5% needs 40 s from one to the next: four steps, as the save's own time counts.
  Config config = config_for("run", {.overhead = 0.05});
  config.streams[0].mode = SaveMode::sync;
  FaultyFileSystem slow([this](std::string_view operation, const Path& path) {
    if (operation == "create" && path.filename() == "cairn.json") now_ += 2;
  });
  train(config, 14, slow);
  EXPECT_EQ(saved_steps(folder_ / "run/a"), (Steps{1, 5, 9, 13}));
  train(config, 20, slow);
  EXPECT_EQ(saved_steps(folder_ / "run/a"), (Steps{1, 5, 9, 13, 17}));
}

}  // namespace
}  // namespace cairn::test
