// One rank's part of the network: some of its blocks, and a slice of each.
#pragma once

#include <cairn/checkpointer.h>
#include <torch/nn/module.h>

#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "mesh_groups.h"
#include "task.h"

namespace example {

inline constexpr int kBlocks = 4;
/// Four tensor ranks do not divide this, and need not.
inline constexpr int64_t kHiddenUnits = 30;

/// A residual two-layer perceptron, whose hidden units are shared out among the tensor ranks.
class Block : public torch::nn::Module {
 public:
  Block(const Group& tensor_ranks, uint64_t seed) : tensor_ranks_(tensor_ranks) {
    // Every rank draws the whole tensors, so that the network starts the same on any mesh.
    const at::Generator generator = at::detail::createCPUGenerator(seed);
    up_ = register_slice("up", torch::randn({kHiddenUnits, kFeatures}, generator) / std::sqrt(kFeatures), 0);
    up_bias_ = register_slice("up_bias", torch::zeros(kHiddenUnits), 0);
    down_ = register_slice("down", torch::randn({kFeatures, kHiddenUnits}, generator) / kHiddenUnits, 1);
    // With no placement, Cairn takes it to be the same on every rank that has this block, and stores it once.
    down_bias_ = register_parameter("down_bias", torch::zeros(kFeatures));
  }

  const cairn::Layout& layout() const { return layout_; }

  torch::Tensor forward(const torch::Tensor& input) const {
    const torch::Tensor hidden = torch::linear(fan_out(input), up_, up_bias_).tanh();
    return input + fan_in(torch::linear(hidden, down_)) + down_bias_;
  }

 private:
  /// Keeps this rank's slice of `whole`, and notes for Cairn what it is a slice of.
  torch::Tensor register_slice(const std::string& name, const torch::Tensor& whole, int dimension) {
    layout_[name] = {.shape = whole.sizes().vec(), .split = dimension};
    return register_parameter(name, whole.tensor_split(tensor_ranks_.size(), dimension)[tensor_ranks_.rank()].clone());
  }

  /// The input feeds every rank's hidden units, so its gradient is the sum of theirs.
  torch::Tensor fan_out(const torch::Tensor& input) const {
    const torch::Tensor copy = input.clone();
    if (copy.requires_grad()) copy.register_hook([this](const torch::Tensor& part) { return tensor_ranks_.sum(part); });
    return copy;
  }

  /// Sums the ranks' outputs. The second term is exactly zero, and leads the gradient back to this rank's part.
  torch::Tensor fan_in(const torch::Tensor& part) const { return tensor_ranks_.sum(part) + (part - part.detach()); }

  const Group& tensor_ranks_;
  cairn::Layout layout_;
  torch::Tensor up_;
  torch::Tensor up_bias_;
  torch::Tensor down_;
  torch::Tensor down_bias_;
};

/// The blocks of one pipeline stage.
class Stage : public torch::nn::Module {
 public:
  Stage(const MeshGroups& groups, uint64_t seed) {
    for (int index = 0; index < kBlocks; ++index) {
      if (index * groups.pipeline.size() / kBlocks != groups.pipeline.rank()) continue;
      // Cairn matches tensors by name, so a block is named for its place in the network, not in the stage.
      const std::string name = "block" + std::to_string(index);
      blocks_.push_back(register_module(name, std::make_shared<Block>(groups.tensor, seed * kBlocks + index)));
      const std::string prefix = name + ".";
      for (const auto& [parameter, placement] : blocks_.back()->layout()) layout_[prefix + parameter] = placement;
    }
  }

  const cairn::Layout& layout() const { return layout_; }

  torch::Tensor forward(torch::Tensor activations) const {
    for (const auto& block : blocks_) activations = block->forward(activations);
    return activations;
  }

 private:
  std::vector<std::shared_ptr<Block>> blocks_;
  cairn::Layout layout_;
};

}  // namespace example
