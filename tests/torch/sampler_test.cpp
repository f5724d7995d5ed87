#include <torch/data/dataloader.h>
#include <torch/data/datasets/base.h>
#include <torch/data/samplers/sequential.h>
#include <torch/serialize.h>

#include <numeric>
#include <sstream>

#include "cairn/resumable_sampler.h"
#include "network.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
using torch::data::DataLoaderOptions;
using Samples = std::vector<size_t>;

/// Each sample is its own index.
struct Indices : torch::data::datasets::Dataset<Indices, size_t> {
  size_t get(size_t index) override { return index; }
  std::optional<size_t> size() const override { return std::nullopt; }
};

Samples up_to(size_t count) {
  Samples samples(count);
  std::iota(samples.begin(), samples.end(), 0);
  return samples;
}

Samples flat(const std::vector<Samples>& batches) {
  Samples samples;
  for (const Samples& batch : batches) samples.insert(samples.end(), batch.begin(), batch.end());
  return samples;
}

Samples one_epoch(size_t size, const SamplerOptions& options, const DataLoaderOptions& loading, int64_t epoch = 0) {
  ResumableSampler sampler(size, options);
  const auto loader = torch::data::make_data_loader(Indices(), sampler, loading);
  std::vector<Samples> batches;
  for (const Samples& batch : sampler.batches(*loader, epoch)) batches.push_back(batch);
  return flat(batches);
}

/// A program's sampler, loader and checkpoints, just resumed.
struct Feed {
  Feed(const Config& config, const DataLoaderOptions& loading, const SamplerOptions& options = {}, size_t size = 11)
      : sampler(size, options),
        loader(torch::data::make_data_loader(Indices(), sampler, loading)),
        checkpoints(config) {
    checkpoints.track("data", sampler);
    checkpoints.resume();
  }

  /// Gives the batches, and an empty one each time that the code after an epoch's loop has run.
  std::vector<Samples> train(int64_t epochs, int64_t stop_at = -1) {
    std::vector<Samples> seen;
    for (int64_t epoch = sampler.epoch(); epoch < epochs; ++epoch) {
      for (const Samples& batch : sampler.batches(*loader, epoch)) {
        seen.push_back(batch);
        const bool stop = checkpoints.progress().step + 1 == stop_at;
        if (checkpoints.end_step({.ends_epoch = sampler.ends_epoch(), .stop = stop}).stop) return seen;
      }
      seen.emplace_back();
    }
    return seen;
  }

  ResumableSampler sampler;
  std::unique_ptr<torch::data::StatelessDataLoader<Indices, ResumableSampler>> loader;
  Checkpointer checkpoints;
};

using SamplerTest = LibraryTest;

TEST_F(SamplerTest, GivesEachSampleOnceInAnOrderThatOnlySeedAndEpochDecide) {
  at::manual_seed(1);
  const at::Tensor expected = at::rand({3});
  at::manual_seed(1);
  const Samples order = one_epoch(50, {}, 8);
  EXPECT_TRUE(at::rand({3}).equal(expected)) << "it leaves training's random state alone";

  EXPECT_THAT(order, testing::UnorderedElementsAreArray(up_to(50)));
  EXPECT_EQ(one_epoch(50, {}, DataLoaderOptions(3).workers(2)), order);
  EXPECT_NE(one_epoch(50, {}, 8, 1), order);
  EXPECT_NE(one_epoch(50, {.seed = 1}, 8), order);
  EXPECT_EQ(one_epoch(50, {.shuffle = false}, 8), up_to(50));
  EXPECT_EQ(one_epoch(0, {}, 8), Samples());
}

TEST_F(SamplerTest, ResumesAtEveryStepHoweverFarTheWorkersAreAhead) {
  for (const auto& [workers, drop_last] : {std::pair<size_t, bool>{0, false}, {3, false}, {3, true}}) {
    const DataLoaderOptions loading = DataLoaderOptions(3).workers(workers).drop_last(drop_last);
    const int64_t steps = drop_last ? 6 : 8;
    std::filesystem::remove_all(config_.dir);
    std::vector<Samples> seen;
    for (int64_t stop_at = 1; stop_at <= steps + 1; ++stop_at) {
      std::ranges::copy(Feed(config_, loading).train(2, stop_at), std::back_inserter(seen));
    }
    EXPECT_EQ(seen, Feed({}, loading).train(2)) << workers << " workers, drop_last " << drop_last;
    EXPECT_EQ(Feed(config_, loading).checkpoints.progress(), (Progress{.step = steps, .epoch = 2}));
  }
}

TEST_F(SamplerTest, ReplicasTakeEqualSharesByWrappingAroundOrDroppingTheRest) {
  const auto share = [](int replica, bool drop_last) {
    return one_epoch(8, {.shuffle = false, .replica = replica, .replicas = 3},
                     DataLoaderOptions(2).drop_last(drop_last));
  };
  EXPECT_THAT(share(0, false), ElementsAre(0, 3, 6));
  EXPECT_THAT(share(2, false), ElementsAre(2, 5, 0));
  EXPECT_THAT(share(0, true), ElementsAre(0, 3));
  EXPECT_THAT(share(2, true), ElementsAre(2, 5));
}

TEST_F(SamplerTest, AnotherNumberOfReplicasGetsJustTheRestOfTheEpoch) {
  Samples seen = flat(Feed({}, 3, {.replica = 0, .replicas = 2}, 30).train(1, 2));
  std::ranges::copy(flat(Feed(config_, 3, {.replica = 1, .replicas = 2}, 30).train(1, 2)), std::back_inserter(seen));
  const Config reader{.resume = {.from = saves_ / "step-2"}};
  for (int replica = 0; replica < 3; ++replica) {
    std::ranges::copy(flat(Feed(reader, 4, {.replica = replica, .replicas = 3}, 30).train(1)),
                      std::back_inserter(seen));
  }
  EXPECT_THAT(seen, testing::UnorderedElementsAreArray(up_to(30)));
}

TEST_F(SamplerTest, ABatchThatTheLoopLeftWithoutAStepComesAgain) {
  {
    Feed feed(config_, 2, {.shuffle = false});
    for (const Samples& batch : feed.sampler.batches(*feed.loader, 0)) {
      if (batch[0] == 4) break;
      feed.checkpoints.end_step();
    }
    feed.checkpoints.finish();
  }
  EXPECT_THAT(Feed(config_, 2, {.shuffle = false}).train(1).at(0), ElementsAre(4, 5));
}

TEST_F(SamplerTest, DataThatHasShrunkPastThePositionEndsTheEpochWithAWarning) {
  Feed(config_, 4).train(1, 2);
  testing::internal::CaptureStderr();
  Feed feed(config_, 4, {.shuffle = false}, 3);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("data/size has changed from 11 to 3"));
  EXPECT_THAT(feed.train(2), ElementsAre(Samples(), up_to(3), Samples()));
}

TEST_F(SamplerTest, ALoopThatCouldNotResumeIsRefusedAndTheAdviceWorks) {
  const Error::Kind usage = Error::Kind::usage;
  Feed(config_, 4).train(1, 3);
  Feed feed(config_, 4);
  EXPECT_THAT([&] { feed.loader->begin(); }, Fails(usage, "loop over sampler.batches(*loader, epoch)"));
  EXPECT_THAT([&] { feed.sampler.batches(*feed.loader, feed.checkpoints.progress().epoch); },
              Fails(usage, "resumed in epoch 0", "sampler.epoch()"));
  const auto stock = torch::data::make_data_loader(Indices(), torch::data::samplers::SequentialSampler(3), 1);
  EXPECT_THAT([&] { feed.sampler.batches(*stock, 0); }, Fails(usage, "has another sampler"));
  EXPECT_THAT([&] { one_epoch(3, {}, DataLoaderOptions(1).workers(2).enforce_ordering(false)); },
              Fails(usage, "enforce_ordering"));
  EXPECT_THAT([&] { one_epoch(3, {.replica = 2, .replicas = 2}, 1); }, Fails(usage, "replica"));

  EXPECT_EQ(flat(feed.train(2)), one_epoch(11, {}, 4, 1));
}

TEST_F(SamplerTest, TorchSaveKeepsItsPositionToo) {
  Feed saved({}, 4);
  saved.sampler.set_epoch(5);
  saved.train(6, 1);
  std::stringstream bytes;
  torch::save(saved.sampler, bytes);
  Feed loaded({}, 4);
  torch::load(loaded.sampler, bytes);
  const Samples order = one_epoch(11, {}, 4, 5);
  EXPECT_EQ(flat(loaded.train(6)), Samples(order.begin() + 4, order.end()));
}

}  // namespace
}  // namespace cairn::test
