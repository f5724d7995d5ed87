#include <gmock/gmock.h>

#include <cmath>

#include "conformance/faulty_file_system.h"
#include "core/plain_job.h"
#include "policy/retention.h"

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

TEST(Trigger, OverheadCountsStepsThatABackgroundSaveSlowsDown) {
  Trigger trigger({.overhead = 0.1});
  ASSERT_TRUE(trigger.due({.seconds = 1}));
  trigger.saved();
  // Nothing blocks, but two steps take 0.5 s longer each. So the next save is due 10 s after this one.
  EXPECT_FALSE(trigger.due({.seconds = 1.5, .saving = true}));
  EXPECT_FALSE(trigger.due({.seconds = 1.5}));
  for (int step = 0; step < 6; ++step) EXPECT_FALSE(trigger.due({.seconds = 1}));
  EXPECT_TRUE(trigger.due({.seconds = 1}));
}

TEST(Retention, KeepsTheUnionOfItsRules) {
  constexpr double kAbsent = -1;
  const double nan = std::nan("");
  struct Case {
    const char* what;
    Keep keep;
    std::vector<double> losses;  // at steps 10, 20, ...
    Steps kept;
  };
  const std::vector<Case> cases{
      {"everything by default", {}, {3, 2, 1}, {10, 20, 30}},
      {"the last", {.last = 2}, {1, 2, 3, 4}, {30, 40}},
      {"the lowest, and the newest", {.best = 2, .metric = "loss"}, {3, 1, 2, 5, 4}, {20, 30, 50}},
      {"the highest", {.best = 1, .metric = "loss", .prefer = Prefer::highest}, {3, 9, 2, 5}, {20, 40}},
      {"the older of equals", {.best = 1, .metric = "loss"}, {1, 1, 1}, {10, 30}},
      {"every nth step", {.every_steps = 20}, {1, 1, 1, 1, 1}, {20, 40, 50}},
      {"a union", {.last = 2, .best = 1, .metric = "loss", .every_steps = 30}, {1, 5, 5, 5, 5, 5, 5}, {10, 30, 60, 70}},
      {"no metric is never best", {.best = 2, .metric = "loss"}, {kAbsent, 7, kAbsent, kAbsent}, {20, 40}},
      {"NaN is never best", {.best = 1, .metric = "loss"}, {nan, 7, 8, 9}, {20, 40}},
      {"the last finite one outlives a divergence", {.last = 2}, {2, 1, nan, nan, nan}, {20, 40, 50}}};
  for (const auto& [what, keep, losses, kept] : cases) {
    std::vector<Summary> checkpoints;
    Steps left;
    for (const double loss : losses) {
      left.push_back(10 * (std::ssize(left) + 1));
      checkpoints.push_back({.progress = {left.back()}, .finite = !std::isnan(loss)});
      if (loss != kAbsent) checkpoints.back().metrics["loss"] = loss;
    }
    for (const size_t index : to_prune(checkpoints, keep)) std::erase(left, checkpoints[index].progress.step);
    EXPECT_EQ(left, kept) << what;
  }
}

}  // namespace
}  // namespace cairn::test
