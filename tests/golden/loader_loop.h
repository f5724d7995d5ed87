// A loop with all that 1.1 is the first to store. The golden run `1.1/merged` is its work, so it must stay as it is.
#pragma once

#include <torch/data/dataloader.h>
#include <torch/data/datasets/map.h>
#include <torch/data/datasets/tensor.h>
#include <torch/data/transforms/stack.h>
#include <torch/nn/module.h>
#include <torch/optim.h>
#include <torch/optim/schedulers/reduce_on_plateau_scheduler.h>

#include "cairn/checkpointer.h"
#include "cairn/resumable_sampler.h"

namespace cairn::test {

struct LoaderLoop {
  static constexpr int64_t kSamples = 8;

  /// Resumes as the config says, and trains up to `steps`. Gives the step that it started from.
  int64_t train(const Config& config, int64_t steps) {
    using namespace torch::data;
    const auto loader = make_data_loader(
        datasets::TensorDataset(at::arange(kSamples)).map(transforms::Stack<TensorExample>()), sampler, 2);
    Checkpointer checkpoints(config);
    checkpoints.track("default", model, sgd);
    checkpoints.track_optimizer("default", "polish", lbfgs);
    checkpoints.track("plateau", plateau);
    checkpoints.track("data", sampler);
    checkpoints.track("extra", [this](State& state) { state.tensor("seen", seen, {.resizable = true}); });
    const int64_t start = checkpoints.resume().step;
    int64_t step = start;
    for (int64_t epoch = sampler.epoch(); step < steps; ++epoch) {
      for (const TensorExample& batch : sampler.batches(*loader, epoch)) {
        update(batch.data);
        if (checkpoints.end_step({.ends_epoch = sampler.ends_epoch(), .stop = ++step == steps}).stop) break;
      }
    }
    checkpoints.finish();
    return start;
  }

  void update(const at::Tensor& samples) {
    const auto loss = [&] {
      sgd.zero_grad();
      at::Tensor value = (weight * weight - samples).square().mean();
      value.backward();
      return value;
    };
    sgd.step(loss);
    lbfgs.step(loss);
    plateau.step(1);
    seen = at::cat({seen, samples});
  }

  torch::nn::Module model;
  at::Tensor weight = model.register_parameter("weight", at::arange(1.0, 3.0));
  torch::optim::SGD sgd{model.parameters(), torch::optim::SGDOptions(0.01).momentum(0.9)};
  torch::optim::LBFGS lbfgs{model.parameters(), torch::optim::LBFGSOptions(0.01).max_iter(1)};
  torch::optim::ReduceLROnPlateauScheduler plateau{sgd, torch::optim::ReduceLROnPlateauScheduler::min, 0.5, 2};
  ResumableSampler sampler{kSamples, {.seed = 3}};
  at::Tensor seen = at::zeros({0}, at::kLong);
};

inline Config loader_loop_config(const std::filesystem::path& run) {
  return {.dir = run, .streams = {{.id = "saves", .plugin = "ddp_full", .keep = {.last = 1}}}};
}

}  // namespace cairn::test
