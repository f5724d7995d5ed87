// A LibTorch loop goes on from what torch::save wrote.

#include <torch/serialize.h>

#include "network.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

/// A plain LibTorch loop, whose random numbers follow from the step.
template <typename Optimizer, typename Options>
struct PlainLoop {
  PlainLoop(uint64_t seed, const Options& options)
      : network((at::manual_seed(seed), std::make_shared<Network>())), optimizer(groups(options), options) {}

  std::vector<torch::optim::OptimizerParamGroup> groups(const Options& options) const {
    const Network& n = *network;
    std::vector<torch::optim::OptimizerParamGroup> groups;
    groups.emplace_back(std::vector{n.transposed, n.unused, n.embed, n.kernel}, std::make_unique<Options>(options));
    groups.emplace_back(std::vector{n.norm->bias, n.norm->weight},
                        std::make_unique<Options>(Options(options).lr(options.lr() / 4)));
    return groups;
  }

  void run(int64_t step, int64_t stop) {
    for (; step < stop; ++step) {
      at::manual_seed(step);
      optimizer.zero_grad();
      network->loss().backward();
      optimizer.step();
    }
  }

  std::shared_ptr<Network> network;
  Optimizer optimizer;
};

using PlainAdamW = PlainLoop<torch::optim::AdamW, torch::optim::AdamWOptions>;

class MovingTest : public LibraryTest {
 protected:
  MovingTest() {
    std::filesystem::create_directory(old_);
    config_.resume.from = old_;
  }

  void save_as_two_files(const auto& loop) const {
    torch::save(loop.network, old_ / "model.pt");
    torch::save(loop.optimizer, old_ / "optimizer.pt");
  }

  int64_t resume(auto& loop) const {
    Checkpointer checkpoints(config_);
    checkpoints.track("net", *loop.network, loop.optimizer);
    return checkpoints.resume().step;
  }

  /// The moved loop starts with another learning rate, so it must take the stored one.
  template <typename Optimizer, typename Options>
  void expect_exact_move(Options options, int64_t counted) {
    PlainLoop<Optimizer, Options> unmoved(1, options);
    unmoved.run(0, 10);
    save_as_two_files(unmoved);
    unmoved.run(10, 20);
    ASSERT_TRUE(unmoved.network->embed.isfinite().all().template item<bool>());
    PlainLoop<Optimizer, Options> moved(2, options.lr(0.5));
    EXPECT_EQ(resume(moved), counted);
    moved.run(10, 20);
    EXPECT_THAT(differences(*unmoved.network, *moved.network), testing::IsEmpty());
  }

  std::filesystem::path old_ = folder_ / "old";
};

TEST_F(MovingTest, EachOptimizerEndsOnTheBitsOfALoopThatNeverMoved) {
  namespace optim = torch::optim;
  expect_exact_move<optim::AdamW>(optim::AdamWOptions(0.01).betas({0.8, 0.9}), 10);
  expect_exact_move<optim::Adam>(optim::AdamOptions(0.01).amsgrad(true), 10);
  expect_exact_move<optim::RMSprop>(optim::RMSpropOptions(0.01).momentum(0.5).centered(true), 10);
  expect_exact_move<optim::Adagrad>(optim::AdagradOptions(0.01).lr_decay(0.1), 10);
  expect_exact_move<optim::SGD>(optim::SGDOptions(0.001).momentum(0.9), 0);
}

TEST_F(MovingTest, OneArchiveGivesItsStepAndIsNotNeededOnceTheRunHasSaved) {
  PlainAdamW unmoved(1, {0.01});
  unmoved.run(0, 10);
  torch::serialize::OutputArchive archive;
  torch::serialize::OutputArchive model(archive.compilation_unit());
  torch::serialize::OutputArchive optimizer(archive.compilation_unit());
  unmoved.network->save(model);
  unmoved.optimizer.save(optimizer);
  archive.write("model", model);
  archive.write("optimizer", optimizer);
  archive.write("step", c10::IValue(5000));
  config_.resume.from = old_ / "all.pt";
  archive.save_to(config_.resume.from);
  unmoved.run(10, 20);
  {
    PlainAdamW first(2, {0.01});
    Checkpointer checkpoints(config_);
    checkpoints.track("net", *first.network, first.optimizer);
    EXPECT_EQ(checkpoints.resume().step, 5000);
    checkpoints.save();
    checkpoints.finish();
  }
  std::filesystem::remove_all(old_);
  PlainAdamW second(3, {0.01});
  EXPECT_EQ(resume(second), 5000);
  second.run(10, 20);
  EXPECT_THAT(differences(*unmoved.network, *second.network), testing::IsEmpty());
}

TEST_F(MovingTest, ParametersInAnotherOrderAreRefusedByTheirShapes) {
  PlainAdamW old(1, {0.01});
  old.run(0, 1);
  save_as_two_files(old);
  PlainAdamW moved(2, {0.01});
  std::ranges::reverse(moved.optimizer.param_groups()[0].params());
  EXPECT_THAT([&] { resume(moved); }, Fails(Error::Kind::mismatch, "in the order that they had"));
  EXPECT_THAT(differences(*PlainAdamW(2, {0.01}).network, *moved.network), testing::IsEmpty());
}

}  // namespace
}  // namespace cairn::test
