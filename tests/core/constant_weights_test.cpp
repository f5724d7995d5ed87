// What the promise `frozen_is_constant` spares a save, and what becomes of a promise that is broken.
#include <gmock/gmock.h>

#include "core/one_stream.h"

namespace cairn::test {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::Not;

class ConstantWeightsTest : public OneStreamTest<1>, public testing::WithParamInterface<SaveMode> {
 protected:
  /// No sample of the fingerprint lies here, so a save shows by this byte whether it has copied the weight.
  static constexpr size_t kUnsampled = 1000;

  ConstantWeightsTest() {
    stream().mode = GetParam();
    stream().frozen_is_constant = true;
  }

  static std::vector<std::byte>& add_frozen(PlainJob& job, const char* name = "base") {
    return job.state.add({.model = "default", .name = name, .shape = {30'000}, .frozen = true}).bytes;
  }

  /// Starts a job with a frozen weight, and has its first snapshot taken.
  std::vector<std::byte>& start() {
    job_.emplace(config_);
    std::vector<std::byte>& frozen = add_frozen(*job_);
    job_->engine.resume();
    job_->train_to(1);
    job_->engine.before_update();
    return frozen;
  }

  /// The frozen weight, as the save of the next step has it.
  std::vector<std::byte> next_saved() {
    const int64_t step = job_->engine.progress().step + 1;
    job_->train_to(step + 1);
    job_->engine.before_update();
    PlainJob reader(Config{});
    const std::vector<std::byte>& frozen = add_frozen(reader);
    reader.engine.load_weights(saves_ / ("step-" + std::to_string(step)), "");
    EXPECT_EQ(reader.weight(), step);
    return frozen;
  }

  std::optional<PlainJob> job_;
};

TEST_P(ConstantWeightsTest, AConstantWeightIsCopiedForTheFirstSnapshotOnly) {
  start()[kUnsampled] = std::byte{1};
  EXPECT_THAT(log_of([&] { EXPECT_THAT(next_saved(), Each(std::byte{0})); }), Not(HasSubstr("frozen")));
}

TEST_P(ConstantWeightsTest, WithoutThePromiseEveryChangeToAFrozenWeightIsSaved) {
  stream().frozen_is_constant = false;
  start()[kUnsampled] = std::byte{1};
  EXPECT_EQ(next_saved()[kUnsampled], std::byte{1});
}

TEST_P(ConstantWeightsTest, AChangeThatIsNoticedIsSavedWithAWarning) {
  std::ranges::fill(start(), std::byte{1});
  EXPECT_THAT(log_of([&] { EXPECT_THAT(next_saved(), Each(std::byte{1})); }),
              HasSubstr("default/base is frozen, but has been written to or replaced"));
}

TEST_P(ConstantWeightsTest, AReplacedWeightIsSavedAnew) {
  std::vector<std::byte>& frozen = start();
  std::vector<std::byte> other = frozen;
  other[kUnsampled] = std::byte{1};
  frozen.swap(other);
  EXPECT_EQ(next_saved()[kUnsampled], std::byte{1});
}

TEST_P(ConstantWeightsTest, ALoadBreaksNoPromise) {
  std::vector<std::byte>& frozen = start();
  {
    PlainJob other({.dir = folder_ / "other", .streams = {stream_of("a", "ddp_full")}});
    add_frozen(other)[kUnsampled] = std::byte{1};
    other.engine.resume();
    other.engine.finish();
  }
  job_->engine.load_weights(folder_ / "other/a", "");
  ASSERT_EQ(frozen[kUnsampled], std::byte{1});
  EXPECT_THAT(log_of([&] { EXPECT_EQ(next_saved()[kUnsampled], std::byte{1}); }), Not(HasSubstr("frozen")));
}

TEST_P(ConstantWeightsTest, ANewTensorMovesTheStagedWeightsSoTheyAreCopiedAgain) {
  stream().options["max_shard_size"] = "100KB";
  job_.emplace(config_);
  std::ranges::fill(add_frozen(*job_), std::byte{1});
  job_->engine.resume();
  job_->train_to(1);
  job_->engine.before_update();
  add_frozen(*job_, "a");
  EXPECT_THAT(next_saved(), Each(std::byte{1}));
}

INSTANTIATE_TEST_SUITE_P(InMode, ConstantWeightsTest, testing::Values(SaveMode::async, SaveMode::overlap));

}  // namespace
}  // namespace cairn::test
