#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

#include "data/sample_order.h"
#include "job.h"
#include "support/errors.h"
#include "support/files.h"

namespace cairn::trainer {
namespace {

using Numbers = std::vector<int64_t>;
using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

Numbers count_to(int64_t size) {
  Numbers numbers(size);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Numbers rest_of_epoch(SampleOrder& order, int64_t batch_size) {
  Numbers samples;
  for (Batch batch; !batch.ends_epoch;) {
    batch = order.next(batch_size);
    samples.insert(samples.end(), batch.samples.begin(), batch.samples.end());
  }
  return samples;
}

TEST(SampleOrderTest, GivesEverySampleOnceAnEpoch) {
  for (const int64_t size : {1, 2, 3, 15, 16, 17, 1000}) {
    SampleOrder order(size, 1);
    Numbers samples = rest_of_epoch(order, 7);
    std::ranges::sort(samples);
    EXPECT_EQ(samples, count_to(size));
  }
}

TEST(SampleOrderTest, ShufflesAnewForEachEpochAndSeed) {
  SampleOrder order(100, 1);
  SampleOrder other_seed(100, 2);
  SampleOrder unshuffled(100, std::nullopt);
  const Numbers first = rest_of_epoch(order, 7);
  EXPECT_NE(first, count_to(100));
  EXPECT_NE(first, rest_of_epoch(order, 7));
  EXPECT_NE(first, rest_of_epoch(other_seed, 7));
  EXPECT_EQ(rest_of_epoch(unshuffled, 7), count_to(100));
}

TEST(SampleOrderTest, GoesOnFromAPositionWithAnotherBatchSize) {
  SampleOrder order(100, 1);
  rest_of_epoch(order, 7);
  order.next(7);
  SampleOrder resumed(100, 1);
  resumed.position() = order.position();
  EXPECT_EQ(rest_of_epoch(resumed, 32), rest_of_epoch(order, 7));
}

TEST(SampleOrderTest, StartsTheEpochAgainWhenTheDataHasShrunk) {
  SampleOrder order(10, std::nullopt);
  order.position() = {.epoch = 2, .sample = 50};
  order.fit_position();
  EXPECT_EQ(rest_of_epoch(order, 4), count_to(10));
  EXPECT_EQ(order.position().epoch, 3);
}

TEST(SampleOrderTest, CountsDownToTheLastEpochsEnd) {
  SampleOrder order(10, 1);
  for (int64_t left = 9; left > 0; --left, order.next(4)) EXPECT_EQ(order.batches_until(3, 4), left);
  EXPECT_EQ(order.batches_until(3, 4), 0);
}

TEST(MicroBatchesTest, CoverTheBatchInEquallyManyPiecesOnEveryRank) {
  const Numbers batch = count_to(7);
  for (int world_size = 1; world_size <= 9; ++world_size) {
    for (const int64_t limit : {1, 2, 3, 100}) {
      Numbers covered;
      for (int rank = 0; rank < world_size; ++rank) {
        const auto pieces = micro_batches(batch, rank, world_size, limit);
        EXPECT_EQ(pieces.size(), micro_batches(batch, 0, world_size, limit).size());
        for (const auto piece : pieces) {
          EXPECT_LE(std::ssize(piece), limit);
          covered.insert(covered.end(), piece.begin(), piece.end());
        }
      }
      EXPECT_EQ(covered, batch);
    }
  }
}

class DatasetTest : public testing::Test {
 protected:
  Datasets open(const std::string& contents, std::vector<std::string> overrides = {}) {
    test::write_file(folder_ / "tokens", contents);
    test::write_file(folder_ / "run.toml", "data = { sequence_length = 2, batch_size = 1 }");
    overrides.insert(overrides.begin(), "data.path=" + (folder_ / "tokens").string());
    return Job::load(folder_ / "run.toml", overrides, std::nullopt).data;
  }

  std::string error_of(const std::string& contents, const std::vector<std::string>& overrides = {}) {
    return test::usage_error_of([&] { open(contents, overrides); });
  }

  test::TemporaryFolder folder_;
};

TEST_F(DatasetTest, ReadsEachFormat) {
  EXPECT_THAT(open("\x01\x02\xFF\x04\x05\x06").training.read(Numbers{1, 0}), ElementsAre(255, 4, 5, 1, 2, 255));
  EXPECT_THAT(open("\1\0\0\1\xFF\xFF"s, {"data.format=uint16", "model.vocab_size=65536"}).training.read(Numbers{0}),
              ElementsAre(1, 256, 65535));
  EXPECT_THAT(
      open("\1\0\0\0\0\0\1\0\2\0\0\0"s, {"data.format=uint32", "model.vocab_size=65537"}).training.read(Numbers{0}),
      ElementsAre(1, 65536, 2));
}

TEST_F(DatasetTest, HoldsOutTheEndOfTheFile) {
  const Datasets data = open("aabbccdde", {"eval.fraction=0.25"});
  EXPECT_EQ(data.training.size, 3);
  EXPECT_EQ(data.held_out->size, 1);
  EXPECT_THAT(data.held_out->read(Numbers{0}), ElementsAre('d', 'd', 'e'));
}

TEST_F(DatasetTest, EvaluatesOnAtMostSoManySamplesOfAnotherFile) {
  test::write_file(folder_ / "other", "xxyyzz.");
  const Datasets data = open("aabbc", {"eval.path=" + (folder_ / "other").string(), "eval.max_samples=2"});
  EXPECT_EQ(data.training.size, 2);
  EXPECT_EQ(data.held_out->size, 2);
  EXPECT_THAT(data.held_out->read(Numbers{1}), ElementsAre('y', 'y', 'z'));
}

TEST_F(DatasetTest, FingerprintsEveryByte) {
  const std::string before = open("abcdef").training.file.fingerprint();
  EXPECT_EQ(open("abcdef").training.file.fingerprint(), before);
  EXPECT_NE(open("abcdeg").training.file.fingerprint(), before);
}

TEST_F(DatasetTest, SaysWhyAFileCannotBeUsed) {
  EXPECT_THAT(error_of(""), HasSubstr("is empty"));
  EXPECT_THAT(error_of("ab"), HasSubstr("it has 2 tokens, and one sample takes 3"));
  EXPECT_THAT(error_of("abcde", {"data.batch_size=3"}), HasSubstr("too short for one batch"));
  EXPECT_THAT(error_of("abcde", {"eval.fraction=1"}), HasSubstr("too short for one batch"));
  EXPECT_THAT(error_of("abcde", {"data.format=uint16"}), HasSubstr("no whole number of 2-byte token ids"));
  EXPECT_THAT(error_of("abcde", {"model.vocab_size=101"}), HasSubstr("up to 101, beyond the model's vocabulary"));
  EXPECT_THAT(error_of("abcde", {"data.path=" + folder_.path().string()}), HasSubstr("Is a directory"));
  EXPECT_THAT(error_of("abcde", {"eval.path=absent"}), HasSubstr("eval.path cannot be used"));
}

}  // namespace
}  // namespace cairn::trainer
