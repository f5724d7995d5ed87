// Saves and loads of device memory, through the Engine and the real plugins.
#include "cuda/saving_test.h"

namespace cairn::test {
namespace {

using testing::IsEmpty;

TEST_P(SavingTest, EachCheckpointHoldsItsOwnStep) {
  GpuJob job(config_, elements_);
  job.engine->resume();
  job.train_to(3);
  job.engine->finish();
  for (int step = 1; step <= 3; ++step) EXPECT_THAT(faults_in("a", step), IsEmpty()) << "step " << step;
}

TEST_P(SavingTest, ASecondStreamCastsTheSameStep) {
  Stream cast = config_.streams[0];
  cast.id = "b";
  cast.plugin = "hf_export";
  cast.options["dtype"] = "bf16";
  config_.streams.push_back(cast);
  GpuJob job(config_, elements_);
  job.engine->resume();
  job.train_to(2);
  job.engine->finish();
  for (int step = 1; step <= 2; ++step) {
    EXPECT_THAT(faults_in("a", step), IsEmpty()) << "step " << step;
    EXPECT_THAT(faults_in("b", step, LoadMode::weights), IsEmpty()) << "step " << step;
  }
}

TEST_P(SavingTest, AStateLargerThanTheStagingLimitStreamsThroughIt) {
  // More than one pinned buffer holds, and the limit cuts a tensor in two.
  elements_ = 1'200'007;
  config_.streams[0].staging_limit = 1 << 20;
  GpuJob job(config_, elements_);
  job.engine->resume();
  job.train_to(2);
  job.engine->finish();
  EXPECT_THAT(faults_in("a", 1), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(InMode, SavingTest, every_mode(), name_of_mode);

}  // namespace
}  // namespace cairn::test
