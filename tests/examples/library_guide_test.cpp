// Runs the code in docs/library.md.
#include "library_guide.inc"

#include <gmock/gmock.h>
#include <torch/utils.h>

#include <csignal>

#include "end_to_end/process.h"
#include "support/files.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

constexpr const char* kConfigFile = CAIRN_BUILD_DIR "/tests/examples/library_guide.toml";

/// The guide's run folders are relative, so each test has a working directory of its own.
class LibraryGuide : public testing::Test {
 protected:
  LibraryGuide() { fs::current_path(folder_.path()); }
  ~LibraryGuide() override { fs::current_path(previous_); }

 private:
  fs::path previous_ = fs::current_path();
  TemporaryFolder folder_;
};

TEST_F(LibraryGuide, TheLoopLearnsAndResumesToTheBit) {
  torch::manual_seed(0);
  const torch::Tensor inputs = torch::randn({500, 8});  // 16 steps an epoch
  torch::manual_seed(1);
  train(kConfigFile, inputs, 40);
  fs::rename("runs", "unbroken");

  // As if killed after a save in the middle of an epoch, and then after one at the end of an epoch.
  torch::manual_seed(1);
  train(kConfigFile, inputs, 7);
  fs::remove_all("runs/linear/recovery/step-112");
  train(kConfigFile, inputs, 26);
  fs::remove_all("runs/linear/recovery/step-416");
  train(kConfigFile, inputs, 40);

  EXPECT_THAT(names_in("runs/linear/recovery"), ElementsAre("latest", "step-600", "step-640"));
  const Outcome diff = run(cairn_command({"diff", "runs/linear/recovery/latest", "unbroken/linear/recovery/latest"}));
  EXPECT_EQ(diff.status, 0) << diff;
  torch::nn::Linear model(8, 1);
  load_for_inference(*model, "runs/linear/recovery/latest");
  EXPECT_LT((model->weight - 1).abs().max().item<double>(), 0.05);
}

TEST_F(LibraryGuide, AStreamInCodeExportsOneModel) {
  const torch::nn::Linear actor(4, 2);
  const torch::nn::Linear critic(4, 1);
  torch::optim::Adam actor_optimizer(actor->parameters());
  torch::optim::Adam critic_optimizer(critic->parameters());
  Checkpointer checkpoints = checkpoint_agent(*actor.ptr(), actor_optimizer, *critic.ptr(), critic_optimizer);

  checkpoints.resume();
  for (int episode = 1; episode <= 150; ++episode) {
    checkpoints.end_step({.ends_episode = true, .metrics = {{"reward", -episode}}});
  }
  checkpoints.finish();

  EXPECT_THAT(names_in("runs/agent/policy"), ElementsAre("best", "episode_150", "episode_50", "latest"));
  torch::nn::Linear exported(4, 2);
  load_for_inference(*exported, "runs/agent/policy/episode_50");
  EXPECT_TRUE(exported->weight.equal(actor->weight.to(torch::kBFloat16).to(torch::kFloat)));
}

/// The rate that a run which is configured with `rate` has come to after `steps`.
double rate_after(const std::string& dir, double rate, int64_t steps) {
  torch::nn::Linear model(8, 1);
  torch::optim::SGD optimizer(model->parameters(), rate);
  Checkpointer checkpoints(Config::load(kConfigFile, {"run.dir=" + dir}));
  train_with_decay(checkpoints, model, optimizer, steps);
  return optimizer.param_groups()[0].options().get_lr();
}

TEST_F(LibraryGuide, TheSchedulerGoesOnWhereItStopped) {
  for (int steps = 1; steps <= 7; ++steps) {
    EXPECT_EQ(rate_after("resumed", 0.1, steps), rate_after("unbroken" + std::to_string(steps), 0.1, steps)) << steps;
  }
  EXPECT_EQ(rate_after("resumed", 0.1, 7), 0.1 / 4);
  EXPECT_EQ(rate_after("resumed", 0.3, 7), 0.3) << "an edited rate is used as it stands";
}

struct OwnState {
  explicit OwnState(const fs::path& config_file) : checkpoints(config_file) {
    track_own_state(checkpoints, model, optimizer, loader, seconds_waited, replay);
    checkpoints.resume();
  }

  void step(double gradient) {
    for (const torch::Tensor& parameter : model->parameters()) {
      parameter.mutable_grad() = torch::full_like(parameter, gradient);
    }
    optimizer.step();
  }

  torch::nn::Linear model{8, 1};
  SignMomentum optimizer{model->parameters(), 0.1};
  Loader loader;
  double seconds_waited = 0;
  torch::Tensor replay;
  Checkpointer checkpoints;
};

TEST_F(LibraryGuide, OwnStateComesBack) {
  OwnState saved(kConfigFile);
  saved.step(1);
  saved.loader.position = 32;
  saved.loader.order = torch::randperm(100);
  saved.seconds_waited = 1.5;
  saved.replay = torch::randn({5, 3});
  saved.checkpoints.end_step();
  saved.checkpoints.finish();
  saved.checkpoints = Checkpointer(Config{});  // lets go of the run folder

  OwnState loaded(kConfigFile);

  EXPECT_EQ(loaded.loader.position, 32);
  EXPECT_TRUE(loaded.loader.order.equal(saved.loader.order));
  EXPECT_EQ(loaded.seconds_waited, 1.5);
  EXPECT_TRUE(loaded.replay.equal(saved.replay));
  // Too weak to turn the momentum around, so an optimizer that had lost it would go the other way.
  saved.step(-0.1);
  loaded.step(-0.1);
  EXPECT_TRUE(loaded.model->weight.equal(saved.model->weight));
}

TEST_F(LibraryGuide, SavesStepZeroByHandAndStopsOnASignal) {
  Checkpointer checkpoints(Config::load(kConfigFile, {"run.handle_signals=true"}));
  checkpoints.track("default", torch::nn::Linear(8, 1));

  const int status = run_until_stopped(checkpoints, [&] {
    if (checkpoints.progress().step == 2) std::raise(SIGUSR1);
    return 1.0;
  });

  EXPECT_EQ(status, 75);
  EXPECT_THAT(names_in("runs/linear/recovery"), ElementsAre("latest", "step-0", "step-3"));
}

TEST_F(LibraryGuide, EarlyStoppingWritesTheExportAndIsNotTrainedPast) {
  int steps = 0;
  for (int start = 0; start < 2; ++start) {
    Checkpointer checkpoints(Config::load(kConfigFile, {"checkpoint.export.plugin=hf_export"}));
    checkpoints.track("default", torch::nn::Linear(8, 1));
    EXPECT_EQ(run_until_stopped(checkpoints, [&] { return ++steps < 3 ? 1.0 : 0.0; }), 0);
  }
  EXPECT_EQ(steps, 3);
  EXPECT_THAT(checkpoints_in("runs/linear/export"), ElementsAre("step-0", "step-3"));
}

TEST_F(LibraryGuide, ARunFromTorchSaveGoesOnToTheBit) {
  const auto step = [](torch::nn::Linear& model, torch::optim::Adam& optimizer) {
    optimizer.zero_grad();
    model(torch::ones({8})).square().sum().backward();
    optimizer.step();
  };
  torch::nn::Linear old_model(8, 1);
  torch::optim::Adam old_optimizer(old_model->parameters(), 0.1);
  step(old_model, old_optimizer);
  torch::save(old_model, "model.pt");
  torch::save(old_optimizer, "optimizer.pt");
  step(old_model, old_optimizer);

  for (int start = 0; start < 2; ++start) {
    torch::nn::Linear model(8, 1);
    torch::optim::Adam optimizer(model->parameters(), 0.1);
    Checkpointer checkpoints(kConfigFile);
    EXPECT_EQ(take_over(checkpoints, model, optimizer), 5000);
    step(model, optimizer);
    EXPECT_TRUE(model->weight.equal(old_model->weight));
    fs::remove("model.pt");
  }
  EXPECT_THAT(checkpoints_in("runs/linear/recovery"), ElementsAre("step-5000"));
}

}  // namespace
}  // namespace cairn::test
