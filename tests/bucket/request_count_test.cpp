// A job asks a bucket for what it needs, once. tests/core/read_count_test.cpp counts the bytes in a folder.
#include <mutex>

#include "bucket/fixture.h"
#include "load/load.h"

namespace cairn::test {
namespace {

using testing::UnorderedElementsAre;

class RequestCount : public BucketFixture {
 protected:
  void load(const Path& checkpoint, LoadMode mode) {
    PlainJob job({});
    Loader{watched_, bucket_.plugins(), job.group, {}, job.state, config_.timeout}.load(checkpoint, mode);
  }

  std::mutex mutex_;
  Names reads_;  ///< by the objects' own names
  size_t listings_ = 0;
  WatchedBucket watched_{bucket_.bucket(), [this](std::string_view operation, const Path& path) {
                           const std::scoped_lock lock(mutex_);
                           if (operation == "read") reads_.push_back(path.filename());
                           if (operation == "find") ++listings_;
                         }};
};

TEST_F(RequestCount, AResumeAsksForEachSmallObjectOnce) {
  train_to(1);
  load(saves_ / "step-1", LoadMode::train);
  EXPECT_THAT(reads_, UnorderedElementsAre("cairn.json", "0.json", "config.json", "index.json",
                                           "model-00001-of-00001.safetensors", "optim-00001-of-00001.safetensors"));
  EXPECT_EQ(listings_, 0);
}

TEST_F(RequestCount, ALoadOfWeightsAsksForNoTrainingState) {
  train_to(1);
  load(saves_ / "step-1", LoadMode::weights);
  EXPECT_THAT(reads_,
              UnorderedElementsAre("cairn.json", "config.json", "index.json", "model-00001-of-00001.safetensors"));
  // To warn of files that were added to it.
  EXPECT_EQ(listings_, 1);
}

TEST_F(RequestCount, AListingWithSizesTakesTwoRequestsForEachCheckpoint) {
  train_to(2);
  EXPECT_THAT(list_run_with_sizes(watched_, saves_).tensor_bytes, testing::ElementsAre(2400, 2400));
  EXPECT_EQ(reads_, Names(2, "cairn.json"));
  EXPECT_EQ(listings_, 3);
}

}  // namespace
}  // namespace cairn::test
