#include <torch/nn/modules/embedding.h>
#include <torch/nn/modules/linear.h>

#include "network.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

namespace optim = torch::optim;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Kind = Error::Kind;
using MakeOptimizer = std::function<std::unique_ptr<optim::Optimizer>(Network&, bool reversed)>;

template <typename Optimizer, typename Options>
MakeOptimizer with_two_groups(const Options& options) {
  return [options](Network& n, bool reversed) {
    std::vector<at::Tensor> matrices{n.embed, n.kernel, n.transposed};
    if (reversed) std::ranges::reverse(matrices);
    std::vector<optim::OptimizerParamGroup> groups;
    groups.emplace_back(matrices, std::make_unique<Options>(options));
    groups.emplace(reversed ? groups.begin() : groups.end(),
                   std::vector{n.frozen, n.unused, n.norm->weight, n.norm->bias},
                   std::make_unique<Options>(Options(options).lr(0.003)));
    return std::make_unique<Optimizer>(groups, options);
  };
}

/// A run of six steps under a stock scheduler. After a resume, it starts from another seed and order.
void train(Network& network, const MakeOptimizer& make, const Config& config, bool reversed, int64_t stop_at) {
  const auto optimizer = make(network, reversed);
  optim::StepLR scheduler(*optimizer, 2, 0.5);
  Checkpointer checkpoints(config);
  checkpoints.track("net", network, *optimizer);
  checkpoints.track("schedule", scheduler);
  for (int64_t step = checkpoints.resume().step; step < stop_at; ++step) {
    take_step(network, *optimizer, checkpoints);
    scheduler.step();
    checkpoints.end_step();
  }
  checkpoints.finish();
}

TEST_F(LibraryTest, EveryStockOptimizerResumesToTheBit) {
  const std::map<std::string, MakeOptimizer> optimizers{
      {"sgd", with_two_groups<optim::SGD>(optim::SGDOptions(0.001))},
      {"momentum", with_two_groups<optim::SGD>(optim::SGDOptions(0.001).momentum(0.9).nesterov(true))},
      {"adam", with_two_groups<optim::Adam>(optim::AdamOptions(0.01).amsgrad(true))},
      {"adamw", with_two_groups<optim::AdamW>(optim::AdamWOptions(0.01))},
      {"rmsprop", with_two_groups<optim::RMSprop>(optim::RMSpropOptions(0.01).momentum(0.5).centered(true))},
      {"adagrad",
       with_two_groups<optim::Adagrad>(optim::AdagradOptions(0.01).lr_decay(0.1).initial_accumulator_value(0.5))}};
  stream().every.steps = 1;
  stream().mode = SaveMode::overlap;
  for (const auto& [name, make] : optimizers) {
    at::manual_seed(1);
    Network unbroken;
    train(unbroken, make, {}, false, 6);
    ASSERT_TRUE(unbroken.embed.isfinite().all().item<bool>()) << name;
    for (const int64_t stop_at : {0, 3}) {
      std::filesystem::remove_all(config_.dir);
      stream().plugin = stop_at == 0 ? "ddp_full" : "zero_sharded";
      at::manual_seed(1);
      Network first;
      train(first, make, config_, false, stop_at);
      at::manual_seed(2);
      Network second(true);
      train(second, make, config_, true, 6);
      EXPECT_THAT(differences(unbroken, second), IsEmpty()) << name << " resumed at " << stop_at;
      EXPECT_TRUE(second.kernel.is_contiguous(at::MemoryFormat::ChannelsLast));
    }
  }
}

TEST_F(LibraryTest, AnEditedHyperparameterWinsAndIsLogged) {
  Network network;
  train(network, with_two_groups<optim::Adam>(optim::AdamOptions(0.01)), config_, false, 3);
  const auto optimizer = with_two_groups<optim::Adam>(optim::AdamOptions(0.5).amsgrad(true))(network, false);
  Checkpointer checkpoints(config_);
  checkpoints.track("net", network, *optimizer);
  optim::StepLR scheduler(*optimizer, 2, 0.5);
  checkpoints.track("schedule", scheduler);
  testing::internal::CaptureStderr();
  checkpoints.resume();
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("net/lr has changed from 0.01 to 0.5"));
  EXPECT_EQ(optimizer->param_groups()[0].options().get_lr(), 0.5);
  EXPECT_EQ(optimizer->param_groups()[1].options().get_lr(), 0.0015) << "not edited, so it stays as scheduled";
  EXPECT_NO_THROW(take_step(network, *optimizer, checkpoints));
}

TEST_F(LibraryTest, AScheduledRateSurvivesTheAddingOfAWrapper) {
  const auto network = std::make_shared<Network>();
  torch::nn::Module wrapper;
  wrapper.register_module("module", network);
  for (const ModuleRef& tracked : {ModuleRef(network), ModuleRef(wrapper)}) {
    optim::SGD optimizer(std::vector{network->kernel}, 1);
    optim::OptimizerOptions& options = optimizer.param_groups()[0].options();
    Checkpointer checkpoints(config_);
    checkpoints.track("net", tracked, optimizer);
    if (checkpoints.resume().checkpoint.empty()) options.set_lr(0.25);
    EXPECT_EQ(options.get_lr(), 0.25);
    checkpoints.finish();
  }
}

TEST_F(LibraryTest, AnotherOptimizersStateIsNotDroppedInSilence) {
  Network network;
  train(network, with_two_groups<optim::Adam>(optim::AdamOptions(0.01)), config_, false, 1);
  EXPECT_THAT([&] { train(network, with_two_groups<optim::SGD>(optim::SGDOptions(0.01)), config_, false, 2); },
              Fails(Kind::mismatch, "net/embed:exp_avg is stored, but not tracked"));
}

TEST_F(LibraryTest, AnOptimizerWithoutItsModelIsAnError) {
  Network network;
  Network other;
  optim::SGD optimizer(other.parameters(), 0.1);
  Checkpointer checkpoints(config_);
  EXPECT_THAT([&] { checkpoints.track("net", network, optimizer); }, Fails(Kind::usage, "is not its module's"));
  static_assert(![]<typename T>(T* tracker) {
    return requires(optim::SGD sgd) { tracker->track("x", sgd); };
  }(static_cast<Checkpointer*>(nullptr)));
}

TEST_F(LibraryTest, ALoopThatForgetsBeforeUpdateGetsAnErrorAndCommitsNothingTorn) {
  stream().every.steps = 1;
  stream().mode = SaveMode::overlap;
  const torch::nn::Linear layer(4, 4);
  optim::SGD optimizer(layer->parameters(), 0.1);
  const auto step = [&] {
    layer.ptr()->forward(at::ones({4})).sum().backward();
    optimizer.step();
  };
  for (const bool calls_it_late : {false, true}) {
    Checkpointer checkpoints(config_);
    checkpoints.track("net", layer, optimizer);
    checkpoints.resume();
    step();
    checkpoints.end_step();
    step();
    if (calls_it_late) checkpoints.before_update();
    EXPECT_THAT([&] { checkpoints.end_step(); }, Fails(Kind::usage, "before_update()", "async"));
    EXPECT_THAT(names_in(saves_), ElementsAre());
  }
}

TEST_F(LibraryTest, AnEmbeddingThatRenormsInTheForwardPassIsCopiedAtOnce) {
  stream().every.steps = 1;
  stream().mode = SaveMode::overlap;
  torch::nn::Embedding embedding(torch::nn::EmbeddingOptions(4, 8).max_norm(0.1));
  const at::Tensor before = embedding->weight.detach().clone();
  optim::SGD optimizer(embedding->parameters(), 0.1);
  {
    Checkpointer checkpoints(config_);
    checkpoints.track("net", embedding, optimizer);
    checkpoints.resume();
    checkpoints.end_step();
    embedding(at::arange(4));
    checkpoints.before_update();
  }
  ASSERT_FALSE(embedding->weight.equal(before));
  Checkpointer reader{Config{}};
  reader.track("net", embedding);
  reader.load_weights(saves_ / "step-1");
  EXPECT_TRUE(embedding->weight.equal(before));
}

/// Keeps an fp32 master of a bf16 weight.
struct Mixed : Stateful {
  explicit Mixed(at::Tensor weight) : weight(std::move(weight)) {}
  void describe(State& state) override {
    state.master(weight, master);
    state.slot(weight, "velocity", velocity);
  }
  void loaded(LoadMode mode) override { loaded_as = mode; }

  at::Tensor weight;
  at::Tensor master = at::randn(weight.sizes());
  at::Tensor velocity;
  std::optional<LoadMode> loaded_as;
};

TEST_F(LibraryTest, MastersAreKeptExactlyOnAFullLoadAndRefreshedOnAWeightsOnlyOne) {
  torch::nn::Module module;
  Mixed saved(module.register_parameter("w", at::zeros({5}, at::kBFloat16)));
  saved.weight.detach().copy_(saved.master);
  saved.velocity = at::randn({5});
  const auto resume = [&](Mixed& optimizer) {
    Checkpointer checkpoints(config_);
    checkpoints.track("net", module, optimizer);
    checkpoints.resume();
    checkpoints.finish();
  };
  resume(saved);

  Mixed full(saved.weight);
  resume(full);
  EXPECT_TRUE(full.master.equal(saved.master));
  EXPECT_TRUE(full.velocity.equal(saved.velocity));
  EXPECT_EQ(full.loaded_as, LoadMode::train);

  Mixed fresh(saved.weight);
  config_ = {.resume = {.from = saves_, .mode = LoadMode::weights}};
  resume(fresh);
  EXPECT_TRUE(fresh.master.equal(saved.weight.to(at::kFloat)));
  EXPECT_FALSE(fresh.velocity.defined());
  EXPECT_EQ(fresh.loaded_as, LoadMode::weights);
}

}  // namespace
}  // namespace cairn::test
