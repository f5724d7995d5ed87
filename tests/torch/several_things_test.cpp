// An object that is Stateful and something else too loses neither part, whichever it is passed as.
#include "network.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

template <typename Base>
struct Counting : Base, Stateful {
  using Base::Base;
  void describe(State& state) override { state.value(name, count); }

  std::string name = "count";
  int64_t count = 0;
};

struct Learner {
  Learner() { network.name = "batches"; }

  void step(Checkpointer& checkpoints) {
    take_step(network, optimizer, checkpoints);
    decay.step();
    for (int64_t* count : {&network.count, &optimizer.count, &decay.count}) ++*count;
    checkpoints.end_step();
  }

  Counting<Network> network;
  Counting<torch::optim::Adam> optimizer{std::vector{network.embed, network.kernel}, 0.1};
  Counting<torch::optim::StepLR> decay{optimizer, 3, 0.5};
};

class SeveralThingsTest : public LibraryTest {
 protected:
  /// Two steps and then three more must equal five in one go.
  void expect_exact_resume(const std::function<void(Checkpointer&, Learner&)>& track) {
    const auto train = [&](const std::string& dir, int64_t steps) {
      at::manual_seed(1);
      auto learner = std::make_unique<Learner>();
      config_.dir = folder_ / dir;
      Checkpointer checkpoints(config_);
      track(checkpoints, *learner);
      for (int64_t step = checkpoints.resume().step; step < steps; ++step) learner->step(checkpoints);
      checkpoints.finish();
      return learner;
    };
    train("stopped", 2);
    const auto resumed = train("stopped", 5);
    EXPECT_THAT(differences(resumed->network, train("straight", 5)->network), testing::IsEmpty());
    EXPECT_THAT((std::array{resumed->network.count, resumed->optimizer.count, resumed->decay.count}), testing::Each(5));
  }
};

TEST_F(SeveralThingsTest, PassedAsThemselves) {
  expect_exact_resume([](Checkpointer& checkpoints, Learner& learner) {
    checkpoints.track("net", learner.network, learner.optimizer);
    checkpoints.track("decay", learner.decay);
  });
}

TEST_F(SeveralThingsTest, PassedAsLibTorchsTypes) {
  expect_exact_resume([](Checkpointer& checkpoints, Learner& learner) {
    checkpoints.track("net", static_cast<torch::nn::Module&>(learner.network),
                      static_cast<torch::optim::Optimizer&>(learner.optimizer));
    checkpoints.track("decay", static_cast<torch::optim::LRScheduler&>(learner.decay));
  });
}

TEST_F(SeveralThingsTest, AModuleAloneKeepsItsWeightsAndAnOptimizerAloneIsRefused) {
  Learner saved;
  Learner loaded;
  saved.network.count = 7;
  for (Learner* learner : {&saved, &loaded}) {
    Checkpointer checkpoints(config_);
    checkpoints.track("net", learner->network);
    EXPECT_THAT([&] { checkpoints.track("adam", static_cast<Stateful&>(learner->optimizer)); },
                Fails(Error::Kind::usage, "Track it with its module"));
    checkpoints.resume();
    checkpoints.finish();
  }
  EXPECT_THAT(differences(loaded.network, saved.network), testing::IsEmpty());
  EXPECT_EQ(loaded.network.count, 7);
}

}  // namespace
}  // namespace cairn::test
