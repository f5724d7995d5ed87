// What only the double can show of saves and loads: failures, and that each wait is needed.
#include "cuda/double/machine.h"
#include "cuda/saving_test.h"
#include "state/pinned.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

using Faults = Machine::Faults;

class SavingFaultsTest : public SavingTest {
 protected:
  SavingFaultsTest() { elements_ = 1000; }

  /// Saves step 1 alone. No background thread sees a copy finish until training has run all of step 2.
  std::vector<std::string> faults_of_a_late_save(const Faults& faults) {
    config_.dir = folder_ / std::to_string(++runs_);
    GpuJob job(config_, elements_);
    job.engine->resume();
    machine().adjust([&](Faults& set) {
      set = faults;
      set.stall_background = GetParam() != SaveMode::sync;
    });
    job.train_to(1);
    job.forward();
    job.engine->before_update();
    job.update();
    if (!faults.host_ignores_events) job.gpu.synchronize();
    machine().adjust([](Faults& set) { set.stall_background = false; });
    job.engine.reset();
    machine().faults = {};
    return faults_in("a", 1);
  }

  /// Trains two steps with a fault, and says whether the fault came. Whatever is committed must be sound.
  bool survives(int64_t Faults::* kind, int64_t count) {
    config_.dir = folder_ / std::to_string(++runs_);
    bool raised = false;
    {
      GpuJob job(config_, elements_);
      job.engine->resume();
      machine().faults.*kind = count;
      try {
        job.train_to(1);
        job.engine->before_update();
        job.engine->save("a");
      } catch (const std::exception&) {
        raised = true;
      }
    }
    const bool came = std::exchange(machine().faults, {}).*kind < 0;
    machine().broken = cudaSuccess;
    const bool committed = exists(Path(config_.dir) / "a/step-1");
    if (committed) {
      EXPECT_THAT(faults_in("a", 1), testing::IsEmpty()) << "fault " << count;
    }
    EXPECT_TRUE(committed || raised) << "fault " << count;
    if (came && kind == &Faults::copy) {
      EXPECT_FALSE(committed) << "fault " << count;
    }
    return came;
  }

  std::string log_of_two_steps() {
    config_.dir = folder_ / std::to_string(++runs_);
    testing::internal::CaptureStderr();
    GpuJob job(config_, elements_);
    job.engine->resume();
    job.train_to(2);
    job.engine->finish();
    return testing::internal::GetCapturedStderr();
  }

  int runs_ = 0;
};

TEST_P(SavingFaultsTest, LateCopiesStillSaveTheirOwnStep) {
  EXPECT_THAT(faults_of_a_late_save({}), testing::IsEmpty());
}

TEST_P(SavingFaultsTest, TheDoubleCatchesEachMissingWait) {
  const auto torn = testing::Not(testing::IsEmpty());
  EXPECT_THAT(faults_of_a_late_save({.copies_ignore_events = true}), torn);
  EXPECT_THAT(faults_of_a_late_save({.host_ignores_events = true}), torn);
  // A blocking save has nothing left for training to wait for.
  if (GetParam() == SaveMode::sync) return;
  EXPECT_THAT(faults_of_a_late_save({.training_ignores_events = true}), torn);
}

TEST_P(SavingFaultsTest, AFailedCopyCommitsNothing) {
  int64_t copy = 0;
  while (survives(&Faults::copy, copy)) ++copy;
  EXPECT_GE(copy, 4);
}

TEST_P(SavingFaultsTest, NoFailedCallCommitsWrongBytesOrGoesUnreported) {
  int64_t call = 0;
  while (survives(&Faults::call, call)) ++call;
  EXPECT_GE(call, 20);
}

TEST_P(SavingFaultsTest, AFailedLoadIsNotTakenForDamage) {
  {
    GpuJob job(config_, elements_);
    job.engine->resume();
    job.train_to(2);
    job.engine->finish();
  }
  GpuJob job(config_, elements_);
  machine().faults.copy = 1;
  EXPECT_THAT([&] { job.engine->resume(); }, Fails(Error::Kind::failed, "GPU 0 could not"));
  EXPECT_THAT(checkpoints_in(folder_ / "run/a"), testing::ElementsAre("step-1", "step-2"));
}

TEST_P(SavingFaultsTest, WhereNothingCanBePinnedItWarnsOnceAndStillSavesAndLoads) {
  machine().faults.most_pinned = 0;
  const std::string log = log_of_two_steps();
  EXPECT_THAT(log, testing::AllOf(testing::HasSubstr("GPU 0 could not pin"), testing::HasSubstr("pageable memory")));
  EXPECT_EQ(log.find("could not pin"), log.rfind("could not pin"));
  for (int step = 1; step <= 2; ++step) EXPECT_THAT(faults_in("a", step), testing::IsEmpty()) << "step " << step;
}

TEST_P(SavingFaultsTest, ALowerStagingLimitGetsUnderALimitOnPinnedMemory) {
  elements_ = 600'000;
  machine().faults.most_pinned = BounceBuffers::kSize;
  // A blocking save pins only its small buffers anyway.
  if (GetParam() != SaveMode::sync) {
    EXPECT_THAT(log_of_two_steps(), testing::HasSubstr("pin less of it by setting staging_limit"));
  }
  config_.streams[0].staging_limit = BounceBuffers::kSize;
  EXPECT_THAT(log_of_two_steps(), testing::Not(testing::HasSubstr("could not pin")));
}

TEST_P(SavingFaultsTest, SavesKeepTheirPinsAndTouchOneGpu) {
  GpuJob job(config_, elements_, 1);
  job.engine->resume();
  job.train_to(3);
  job.engine->finish();
  EXPECT_EQ(machine().pin_calls, machine().pinned.size());
  EXPECT_EQ(machine().contexts, std::set{1});
}

INSTANTIATE_TEST_SUITE_P(InMode, SavingFaultsTest, every_mode(), name_of_mode);

}  // namespace
}  // namespace cairn::test
