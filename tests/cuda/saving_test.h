#pragma once

#include "cuda/gpu_job.h"

namespace cairn::test {

/// A run that saves every step to the stream "a", in the mode that is the test's parameter.
class SavingTest : public GpuTest, public testing::WithParamInterface<SaveMode> {
 protected:
  SavingTest() {
    config_.dir = folder_ / "run";
    config_.streams = {stream_of("a", "zero_sharded", {.steps = 1})};
    config_.streams[0].mode = GetParam();
  }

  /// Loads a checkpoint into a new job, and gives what in it is not as it was after its step.
  std::vector<std::string> faults_in(const std::string& stream, int64_t step, LoadMode mode = LoadMode::train) const {
    const TemporaryFolder other;
    const Path checkpoint = Path(config_.dir) / stream / ("step-" + std::to_string(step));
    GpuJob job({.dir = other.path(), .resume = {.from = checkpoint, .mode = mode}}, elements_);
    // The load must come after this, which is still queued.
    job.forward();
    job.engine->resume();
    return job.unlike(step, mode);
  }

  TemporaryFolder folder_;
  Config config_;
  int64_t elements_ = 100'003;
};

inline auto every_mode() { return testing::Values(SaveMode::sync, SaveMode::async, SaveMode::overlap); }

inline std::string name_of_mode(const testing::TestParamInfo<SaveMode>& info) {
  return std::array{"sync", "async", "overlap"}.at(static_cast<size_t>(info.param));
}

}  // namespace cairn::test
