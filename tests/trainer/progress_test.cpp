// The plain lines that tell how far training or a command has come, where stderr is no terminal.
#include <gmock/gmock.h>

#include "base/log.h"
#include "base/text.h"
#include "loop/progress_hook.h"
#include "terminal/meter.h"

namespace cairn::trainer {
namespace {

using testing::ElementsAre;

class ProgressTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!log::shows(log::Level::info)) GTEST_SKIP() << "CAIRN_LOG hides these lines";
    testing::internal::CaptureStderr();
  }

  /// Without their times of day.
  static std::vector<std::string> logged() {
    std::vector<std::string> lines = split(testing::internal::GetCapturedStderr(), '\n');
    lines.pop_back();
    for (std::string& line : lines) line.erase(0, line.find(' ') + 1);
    return lines;
  }

  double now_ = 1000;
  Clock clock_ = [this] { return now_; };
};

TEST_F(ProgressTest, TheTimeLeftIgnoresASlowFirstStepAndEndsAtTheStop) {
  const TrainConfig config{.data = {.sequence_length = 50}, .train = {.log_every = 3}};
  const Hook hook =
      progress_hook(config, {.start = 100, .end = 205, .last = 900}, [] { return std::vector<std::string>(); }, clock_);
  for (int64_t step = 101; step <= 105; ++step) {
    now_ += step == 101 ? 18 : 2;
    StepReport report{.step = step, .samples = {1, 2}, .metrics = {{"loss", 1.5}, {"lr", 0.001}}};
    hook.after_step(report);
  }
  EXPECT_THAT(logged(), ElementsAre("step 102/900  loss 1.5000  lr 1.00e-03  10 tokens/s  3m 26s left",
                                    "step 105/900  loss 1.5000  lr 1.00e-03  50 tokens/s  3m 20s left"));
}

TEST_F(ProgressTest, ACommandLogsEachTenthOnceItHasTakenAWhile) {
  Meter meter("verifying", clock_);
  meter.expect(1'000'000);
  meter.add(250'000);
  now_ += 3;
  meter.add(40'000);
  meter.add(10'000);
  now_ += 5;
  meter.add(500'000);
  meter.add(900'000);
  EXPECT_THAT(logged(),
              ElementsAre("verifying 30% of 1 MB  100 kB/s  7s left", "verifying 80% of 1 MB  100 kB/s  2s left"));
}

TEST(DurationTest, HasTwoUnitsAtMost) {
  EXPECT_EQ(format_duration(59.4), "59s");
  EXPECT_EQ(format_duration(59.6), "1m 00s");
  EXPECT_EQ(format_duration(5 * 3600 + 7 * 60), "5h 07m");
  EXPECT_EQ(format_duration(52 * 3600), "2d 04h");
}

}  // namespace
}  // namespace cairn::trainer
