// LibTorch's parts that keep their state in unusual ways. The oracle is the same loop, never stopped.
#include <ATen/CPUGeneratorImpl.h>
#include <torch/csrc/jit/api/module.h>
#include <torch/nn/modules/embedding.h>
#include <torch/optim/schedulers/reduce_on_plateau_scheduler.h>

#include "network.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

using Plateau = torch::optim::ReduceLROnPlateauScheduler;
using Tensors = std::vector<at::Tensor>;

class StockPartsTest : public LibraryTest {
 protected:
  /// A Loop has track(), step() and result().
  template <typename Loop>
  static Tensors train(const Config& config, int64_t steps, uint64_t seed, const auto&... arguments) {
    at::manual_seed(seed);
    Loop loop(arguments...);
    Checkpointer checkpoints(config);
    loop.track(checkpoints);
    for (int64_t step = checkpoints.resume().step; step < steps; ++step) {
      checkpoints.before_update();
      loop.step(step);
      checkpoints.end_step();
    }
    checkpoints.finish();
    return loop.result();
  }

  /// Starts the loop again after every step, from another seed.
  template <typename Loop>
  void expect_exact_resumes(int64_t steps, const auto&... arguments) {
    std::filesystem::remove_all(config_.dir);
    Tensors resumed;
    for (int64_t stop_at = 0; stop_at <= steps; ++stop_at)
      resumed = train<Loop>(config_, stop_at, stop_at, arguments...);
    const Tensors unbroken = train<Loop>({}, steps, 0, arguments...);
    for (size_t i = 0; i < unbroken.size(); ++i)
      EXPECT_TRUE(resumed[i].equal(unbroken[i])) << resumed[i] << unbroken[i];
  }
};

struct PlateauLoop {
  explicit PlateauLoop(Plateau::SchedulerMode mode) : plateau(sgd, mode, 0.5, 1, 1e-4, Plateau::rel, 2) {}

  void track(Checkpointer& checkpoints) {
    checkpoints.track("net", module, sgd);
    checkpoints.track("plateau", plateau);
  }
  void step(int64_t step) {
    constexpr std::array<float, 12> kMetrics{5, 4, 4.5, 4.5, 6, 4.2, 4.1, 4.3, 3, 3.5, 3.5, 3.5};
    plateau.step(kMetrics.at(step));
    weight.mutable_grad() = at::ones({1});
    sgd.step();
  }
  Tensors result() { return {weight, at::scalar_tensor(sgd.param_groups()[0].options().get_lr())}; }

  torch::nn::Module module;
  at::Tensor weight = module.register_parameter("weight", at::zeros({1}));
  torch::optim::SGD sgd{module.parameters(), 1};
  Plateau plateau;
};

TEST_F(StockPartsTest, ThePlateauSchedulerKeepsItsBestItsPatienceAndItsCooldown) {
  for (const auto mode : {Plateau::min, Plateau::max}) {
    expect_exact_resumes<PlateauLoop>(12, mode);
    EXPECT_LE(train<PlateauLoop>({}, 12, 0, mode)[1].item<double>(), 0.25);
  }
}

TEST_F(StockPartsTest, APlateauSchedulerThatIsStatefulLoadsACheckpointOfWhatItDescribesAlone) {
  struct Counted : Plateau, Stateful {
    using Plateau::Plateau;
    void describe(State& state) override { state.value("best", best_seen); }
    double best_seen = 0;
  };
  {
    double best = 7;
    Checkpointer checkpoints(config_);
    checkpoints.track("plateau", [&](State& state) { state.value("best", best); });
    checkpoints.resume();
    checkpoints.finish();
  }
  torch::optim::SGD sgd(Tensors{at::zeros({1})}, 1);
  Counted counted(sgd);
  Checkpointer checkpoints(config_);
  checkpoints.track("plateau", counted);
  checkpoints.resume();
  EXPECT_EQ(counted.best_seen, 7);
}

struct LbfgsLoop {
  explicit LbfgsLoop(const torch::optim::LBFGSOptions& options, bool reversed = false)
      : lbfgs(reversed ? Tensors{y, x} : Tensors{x, y}, options) {}

  void track(Checkpointer& checkpoints) { checkpoints.track("net", module, lbfgs); }
  at::Tensor rosenbrock() {
    module.zero_grad();
    at::Tensor loss = ((1 - x).square() + 10 * (y - x.square()).square()).sum();
    loss.backward();
    return loss;
  }
  void step(int64_t /*step*/) {
    lbfgs.step([&] { return rosenbrock(); });
  }
  Tensors result() { return {x, y}; }

  torch::nn::Module module;
  at::Tensor x = module.register_parameter("x", at::randn({2, 3}));
  at::Tensor y = module.register_parameter("y", at::randn({3}));
  torch::optim::LBFGS lbfgs;
};

TEST_F(StockPartsTest, LbfgsKeepsItsHistory) {
  expect_exact_resumes<LbfgsLoop>(6, torch::optim::LBFGSOptions(0.1).max_iter(1).history_size(3));
  stream().plugin = "zero_sharded";
  expect_exact_resumes<LbfgsLoop>(4, torch::optim::LBFGSOptions().max_iter(3).line_search_fn("strong_wolfe"));
}

TEST_F(StockPartsTest, LbfgsNeedsTheSavedOrderButNotTheSavedHistorySize) {
  auto options = torch::optim::LBFGSOptions(0.1).max_iter(6);
  train<LbfgsLoop>(config_, 1, 0, options);
  EXPECT_THAT([&] { train<LbfgsLoop>(config_, 2, 0, options, true); },
              Fails(Error::Kind::mismatch, "in this order: x, y"));
  EXPECT_TRUE(train<LbfgsLoop>(config_, 2, 0, options.history_size(2))[0].isfinite().all().item<bool>());

  LbfgsLoop loop(options);
  Checkpointer checkpoints{Config{}};
  EXPECT_THAT([&] { checkpoints.track("net", loop.module, loop.lbfgs, {{"y", {.per_rank = true}}}); },
              Fails(Error::Kind::usage, "LBFGS has y", "replicated"));
}

/// Two Adams and LBFGS, all of which update `x`.
struct ThreeOptimizersLoop {
  void track(Checkpointer& checkpoints) {
    checkpoints.track("net", base.module, first);
    checkpoints.track_optimizer("net", "second", second);
    checkpoints.track_optimizer("net", "polish", base.lbfgs);
    checkpoints.track("decay", decay);
  }
  void step(int64_t step) {
    base.rosenbrock();
    first.step();
    base.rosenbrock();
    second.step();
    decay.step();
    base.step(step);
  }
  Tensors result() { return base.result(); }

  LbfgsLoop base{torch::optim::LBFGSOptions(0.01).max_iter(2)};
  torch::optim::Adam first{Tensors{base.x, base.y}, 0.01};
  torch::optim::Adam second{Tensors{base.x}, 0.03};
  torch::optim::StepLR decay{second, 2, 0.5};
};

TEST_F(StockPartsTest, SeveralOptimizersOfOneModuleKeepTheirStateApart) {
  expect_exact_resumes<ThreeOptimizersLoop>(5);

  ThreeOptimizersLoop loop;
  Checkpointer checkpoints(config_);
  checkpoints.track("net", loop.base.module, loop.first);
  checkpoints.track("decay", loop.decay);
  torch::optim::SGD foreign(Tensors{at::zeros({1})}, 1);
  EXPECT_THAT([&] { checkpoints.track_optimizer("net", "second", foreign); },
              Fails(Error::Kind::usage, "is not its module's"));
  checkpoints.track_optimizer("net", "second", loop.second);
  EXPECT_THAT([&] { checkpoints.track_optimizer("net", "second", loop.base.lbfgs); },
              Fails(Error::Kind::usage, "already"));
  checkpoints.track_optimizer("net", "renamed", loop.base.lbfgs);
  EXPECT_THAT([&] { checkpoints.resume(); }, Fails(Error::Kind::mismatch, "the optimizer 'renamed' of net is missing",
                                                   "net/x:polish.lbfgs.d is stored, but not tracked"));
}

struct ScriptLoop {
  static torch::jit::Module make(double scale) {
    torch::jit::Module inner("Inner");
    inner.register_parameter("weight", at::randn({3}).requires_grad_(), false);
    inner.register_buffer("mean", at::zeros({3}));
    inner.register_attribute("calls", c10::IntType::get(), 0);
    inner.register_attribute("scale", c10::FloatType::get(), scale);
    inner.register_attribute("last", c10::OptionalType::create(c10::TensorType::get()), c10::IValue());
    inner.define(R"(
      def forward(self, x):
          self.calls += 1
          self.mean = 0.5 * self.mean + x
          last = self.last
          self.last = x
          if last is not None:
              x = x + last
          return (self.weight * x - self.mean).square().sum() * self.scale / self.calls
    )");
    torch::jit::Module outer("Outer");
    outer.register_module("inner", inner);
    return outer;
  }

  explicit ScriptLoop(double scale) : script(make(scale)) {}

  void track(Checkpointer& checkpoints) { checkpoints.track("net", script, adam); }
  void step(int64_t /*step*/) {
    // Its optimizer fuses operations once a method has run a few times, and those round differently.
    const torch::jit::GraphOptimizerEnabledGuard as_written(false);
    adam.zero_grad();
    inner.forward({at::randn({3})}).toTensor().backward();
    adam.step();
  }
  Tensors result() {
    return {weight, inner.attr("mean").toTensor(), at::scalar_tensor(inner.attr("scale").toDouble())};
  }

  torch::jit::Module script;
  torch::jit::Module inner = script.attr("inner").toModule();
  at::Tensor weight = inner.attr("weight").toTensor();
  torch::optim::Adam adam{Tensors{weight}, 0.1};
};

TEST_F(StockPartsTest, AScriptModuleKeepsWhatItsForwardPassAssignsButNotItsConfiguration) {
  expect_exact_resumes<ScriptLoop>(4, 1.0);
  const Tensors rescaled = train<ScriptLoop>(config_, 4, 0, 2.0);
  EXPECT_EQ(rescaled[2].item<double>(), 2);

  torch::nn::Module eager;
  const auto inner = eager.register_module("inner", std::make_shared<torch::nn::Module>());
  const at::Tensor weight = inner->register_parameter("weight", at::zeros({3}));
  Checkpointer checkpoints{Config{}};
  checkpoints.track("net", eager);
  checkpoints.load_weights(saves_ / "step-4");
  EXPECT_TRUE(weight.equal(rescaled[0]));
}

struct SparseLoop {
  void track(Checkpointer& checkpoints) { checkpoints.track("net", embedding, sgd); }
  void step(int64_t /*step*/) {
    sgd.zero_grad();
    (embedding(at::randint(5, {8}, at::kLong)) * at::randn({8, 4})).sum().backward();
    sgd.step();
  }
  Tensors result() { return {embedding->weight}; }

  torch::nn::Embedding embedding{torch::nn::EmbeddingOptions(6, 4).sparse(true)};
  torch::optim::SGD sgd{embedding->parameters(), torch::optim::SGDOptions(0.1).momentum(0.9)};
};

TEST_F(StockPartsTest, SgdKeepsItsMomentumForASparseGradient) {
  stream().every.steps = 1;
  stream().mode = SaveMode::overlap;
  expect_exact_resumes<SparseLoop>(6);
}

struct GeneratorLoop {
  void track(Checkpointer& checkpoints) { checkpoints.track("noise", generator); }
  void step(int64_t /*step*/) { at::randn({3}, generator); }
  Tensors result() { return {at::randn({3}, generator)}; }

  at::Generator generator = at::detail::createCPUGenerator(5);
};

TEST_F(StockPartsTest, AGeneratorOfOnesOwnGoesOnWhereItWas) { expect_exact_resumes<GeneratorLoop>(2); }

}  // namespace
}  // namespace cairn::test
