// A network with its optimizer, which the ranks share as ZeRO-1 does.
#pragma once

#include <torch/nn/module.h>
#include <torch/nn/modules/linear.h>
#include <torch/optim/adam.h>

#include <vector>

#include "../group.h"

namespace example {

class Network : public torch::nn::Module {
 public:
  Network(int64_t inputs, int64_t outputs)
      : hidden_(register_module("hidden", torch::nn::Linear(inputs, kWidth))),
        output_(register_module("output", torch::nn::Linear(kWidth, outputs))) {}

  torch::Tensor forward(const torch::Tensor& input) { return output_(hidden_(input).tanh()); }

 private:
  static constexpr int64_t kWidth = 64;

  torch::nn::Linear hidden_;
  torch::nn::Linear output_;
};

/// Every rank has all of the weights, but its optimizer has only a share of the parameters. Cairn needs no
/// telling: it stores optimizer state by parameter name, from whichever rank has it.
class Learner {
 public:
  Learner(const Group& group, Network& network, double learning_rate)
      : group_(group), parameters_(network.parameters()), optimizer_(own_parameters(), learning_rate) {}

  torch::optim::Adam& optimizer() { return optimizer_; }

  void compute_gradients(const torch::Tensor& loss) {
    // The optimizer's own zero_grad() would miss the other ranks' parameters.
    for (const torch::Tensor& parameter : parameters_) parameter.mutable_grad().reset();
    loss.backward();
    group_.average_gradients(parameters_);
  }

  void update() {
    optimizer_.step();
    // With zeros from the other ranks, one sum gives every rank each owner's new values.
    for (size_t index = 0; index < parameters_.size(); ++index) {
      if (!owns(index)) parameters_[index].detach().zero_();
    }
    group_.sum_in_place(parameters_);
  }

 private:
  bool owns(size_t index) const {
    return static_cast<int>(index * group_.size() / parameters_.size()) == group_.rank();
  }

  std::vector<torch::Tensor> own_parameters() const {
    std::vector<torch::Tensor> own;
    for (size_t index = 0; index < parameters_.size(); ++index) {
      if (owns(index)) own.push_back(parameters_[index]);
    }
    return own;
  }

  const Group& group_;
  std::vector<torch::Tensor> parameters_;
  torch::optim::Adam optimizer_;
};

}  // namespace example
