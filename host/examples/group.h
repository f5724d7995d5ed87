// The few c10d operations that the examples train with.
#pragma once

#include <cairn/ranks.h>
#include <torch/types.h>

#include <string>
#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <vector>

namespace example {

/// Ranks that talk through Gloo. Every call blocks. A rank that is alone connects to nothing.
class Group {
 public:
  Group(const cairn::Ranks& ranks, const std::string& name) : rank_(ranks.rank), size_(ranks.world_size) {
    if (size_ > 1) backend_ = cairn::connect_gloo(ranks, name);
  }

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_first() const { return rank_ == 0; }
  bool is_last() const { return rank_ == size_ - 1; }

  /// A new tensor outside autograd, with the same bits on every rank.
  torch::Tensor sum(const torch::Tensor& tensor) const {
    std::vector total{tensor.detach().clone(at::MemoryFormat::Contiguous)};
    if (backend_) backend_->allreduce(total)->wait();
    return total[0];
  }

  double mean(double value) const { return sum(torch::scalar_tensor(value, torch::kDouble)).item<double>() / size_; }

  /// In one message, since small ones cost as much as large ones.
  void sum_in_place(const std::vector<torch::Tensor>& tensors) const {
    if (!backend_) return;
    std::vector<torch::Tensor> flat;
    flat.reserve(tensors.size());
    for (const torch::Tensor& tensor : tensors) flat.push_back(tensor.detach().view(-1));
    const torch::Tensor total = sum(torch::cat(flat));
    int64_t offset = 0;
    for (const torch::Tensor& part : flat) {
      part.copy_(total.narrow(0, offset, part.numel()));
      offset += part.numel();
    }
  }

  void average_gradients(const std::vector<torch::Tensor>& parameters) const {
    std::vector<torch::Tensor> gradients;
    gradients.reserve(parameters.size());
    for (const torch::Tensor& parameter : parameters) gradients.push_back(parameter.grad().div_(size_));
    sum_in_place(gradients);
  }

  void broadcast(const torch::Tensor& tensor, int from) const {
    std::vector tensors{tensor.detach()};
    if (backend_) backend_->broadcast(tensors, {.rootRank = from})->wait();
  }

  void send(const torch::Tensor& tensor, int to) const {
    std::vector tensors{tensor.detach().contiguous()};
    backend_->send(tensors, to, /*tag=*/0)->wait();
  }

  torch::Tensor receive(at::IntArrayRef shape, int from) const {
    std::vector tensors{torch::empty(shape)};
    backend_->recv(tensors, from, /*tag=*/0)->wait();
    return tensors[0];
  }

 private:
  int rank_;
  int size_;
  c10::intrusive_ptr<c10d::Backend> backend_;
};

}  // namespace example
