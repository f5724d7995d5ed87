// A read of the loss waits for the copies that are queued ahead of it, so an overlap save must queue few at a time.
#include "cuda/double/machine.h"
#include "cuda/saving_test.h"
#include "save/paced_copies.h"

namespace cairn::test {
namespace {

class PacingTest : public SavingTest {
 protected:
  /// Room for the buffer that end_step() copies at once, beside a batch.
  static constexpr size_t kMostQueued = PacedCopies::kBatchBytes + 4000;

  // The first batch ends within the second large tensor.
  PacingTest() { elements_ = PacedCopies::kBatchBytes / sizeof(float) * 9 / 16; }

  size_t large_bytes() const { return 2 * sizeof(float) * elements_; }
};

TEST_P(PacingTest, ALongStepSeesTheWholeCopyMadeInBatches) {
  GpuJob job(config_, elements_);
  job.engine->resume();
  job.train_to(1);
  machine().wait_until([&] { return machine().to_host.copied >= large_bytes(); });
  job.engine->finish();
  EXPECT_LE(machine().to_host.most_queued, kMostQueued);
  EXPECT_THAT(faults_in("a", 1), testing::IsEmpty());
}

TEST_P(PacingTest, AnEarlyUpdateQueuesTheRestAheadOfItselfAndDoesNotWait) {
  {
    GpuJob job(config_, elements_);
    job.engine->resume();
    machine().adjust([](Machine::Faults& faults) { faults.stall_background = true; });
    job.train_to(1);
    job.forward();
    job.engine->before_update();
    job.update();
    job.gpu.synchronize();
    machine().adjust([](Machine::Faults& faults) { faults.stall_background = false; });
  }
  EXPECT_THAT(faults_in("a", 1), testing::IsEmpty());
}

TEST_P(PacingTest, AFailureBetweenBatchesCommitsNothing) {
  GpuJob job(config_, elements_);
  job.engine->resume();
  // The buffer is the first copy, and the second is in the first batch.
  machine().faults.copy = 1;
  job.train_to(1);
  machine().wait_until([] { return machine().broken != cudaSuccess; });
  EXPECT_THROW(job.engine->finish(), Error);
  EXPECT_FALSE(exists(folder_ / "run/a/step-1"));
}

INSTANTIATE_TEST_SUITE_P(InMode, PacingTest, testing::Values(SaveMode::overlap), name_of_mode);

}  // namespace
}  // namespace cairn::test
