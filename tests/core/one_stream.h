#pragma once

#include <gmock/gmock.h>

#include "core/plain_job.h"

namespace cairn::test {

/// What Cairn logs while `action` runs.
inline std::string log_of(const std::function<void()>& action) {
  testing::internal::CaptureStderr();
  EXPECT_NO_THROW(action());
  return testing::internal::GetCapturedStderr();
}

/// A run in a temporary folder, whose stream "a" saves every `kSteps` steps.
template <int64_t kSteps>
class OneStreamTest : public testing::Test {
 protected:
  /// Resumes, trains and dies without finish(). Gives the step that it started from.
  int64_t train_to(int64_t step, const std::function<Step(int64_t)>& describe = {}) {
    PlainJob job(config_);
    const int64_t start = job.engine.resume().step;
    job.train_to(step, describe);
    return start;
  }

  void finish_at(int64_t step) {
    PlainJob job(config_);
    job.engine.resume();
    job.train_to(step);
    job.engine.finish();
  }

  /// Checks that the state is that step's, too.
  int64_t resumed_step() {
    PlainJob job(config_);
    const int64_t step = job.engine.resume().step;
    EXPECT_EQ(job.weight(), step);
    return step;
  }

  /// Runs a shell command in the temporary folder.
  void shell(const std::string& command) {
    ASSERT_TRUE(succeeds("cd " + folder_.path().string() + " && " + command)) << command;
  }

  /// Makes another run folder the one that is trained.
  void go_to(const std::string& run) {
    config_.dir = folder_ / run;
    saves_ = folder_ / run / "a";
  }

  Stream& stream() { return config_.streams[0]; }
  std::vector<std::string> saved() { return checkpoints_in(saves_); }

  TemporaryFolder folder_;
  Path saves_ = folder_ / "run/a";
  Config config_{.dir = folder_ / "run", .streams = {stream_of("a", "zero_sharded", {.steps = kSteps})}};
};

}  // namespace cairn::test
