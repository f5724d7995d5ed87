// Runs a batch through the stages: all micro-batches forward, then all backward.
#pragma once

#include <vector>

#include "stage.h"

namespace example {

/// Its calls are collective. They take the whole batch, and give its mean loss on every rank.
class Pipeline {
 public:
  Pipeline(const MeshGroups& groups, const Stage& stage)
      : stages_(groups.pipeline), replicas_(groups.data), stage_(stage) {}

  double evaluate(const Batch& batch) const {
    const torch::NoGradGuard no_grad;
    return mean_loss(forward(batch));
  }

  double compute_gradients(const Batch& batch) const {
    const std::vector<Pass> passes = forward(batch);
    for (const auto& [input, output] : passes) {
      output.backward(stages_.is_last() ? torch::Tensor() : stages_.receive(output.sizes(), stages_.rank() + 1));
      if (!stages_.is_first()) stages_.send(input.grad(), stages_.rank() - 1);
    }
    replicas_.average_gradients(stage_.parameters());
    return mean_loss(passes);
  }

 private:
  static constexpr int kMicroBatches = 2;

  /// One micro-batch in this stage. The last stage's output is its term of the replica's loss.
  struct Pass {
    torch::Tensor input;
    torch::Tensor output;
  };

  std::vector<Pass> forward(const Batch& batch) const {
    const Batch share = batch.part(replicas_.rank(), replicas_.size());
    // Shares may be uneven, so every element gets the weight that makes the replicas' mean the batch's.
    const double weight = replicas_.size() / static_cast<double>(batch.targets.numel());
    std::vector<Pass> passes;
    for (int index = 0; index < kMicroBatches; ++index) {
      auto [input, targets] = share.part(index, kMicroBatches);
      if (!stages_.is_first()) input = stages_.receive(input.sizes(), stages_.rank() - 1).requires_grad_();
      const torch::Tensor output = stage_.forward(input);
      if (!stages_.is_last()) stages_.send(output, stages_.rank() + 1);
      passes.push_back({input, stages_.is_last() ? (output - targets).square().sum() * weight : output});
    }
    return passes;
  }

  double mean_loss(const std::vector<Pass>& passes) const {
    const torch::Tensor loss = torch::zeros({}, torch::kDouble);
    if (stages_.is_last()) {
      for (const Pass& pass : passes) loss.add_(pass.output.detach());
    }
    stages_.broadcast(loss, stages_.size() - 1);
    return replicas_.mean(loss.item<double>());
  }

  const Group& stages_;
  const Group& replicas_;
  const Stage& stage_;
};

}  // namespace example
