#pragma once

#include <gmock/gmock.h>
#include <torch/nn/module.h>
#include <torch/nn/modules/batchnorm.h>
#include <torch/optim.h>

#include "cairn/checkpointer.h"
#include "support/files.h"

namespace cairn::test {

/// Has a tensor of every awkward kind.
struct Network : torch::nn::Module {
  explicit Network(bool reversed = false) {
    std::vector<std::function<void()>> parts{[&] { register_parameter("embed", embed); },
                                             [&] { register_parameter("head", embed); },
                                             [&] { register_parameter("kernel", kernel); },
                                             [&] { register_parameter("transposed", transposed); },
                                             [&] { register_parameter("frozen", frozen, false); },
                                             [&] { register_parameter("unused", unused); },
                                             [&] { register_module("norm", norm); }};
    if (reversed) std::ranges::reverse(parts);
    for (const auto& add : parts) add();
  }

  /// Draws random numbers, for its input and for dropout.
  at::Tensor loss() {
    const at::Tensor features = norm(at::conv2d(at::randn({4, 2, 3, 3}), kernel)).mean({2, 3});
    return at::dropout(features.matmul(transposed).matmul(embed) * frozen, 0.25, true).matmul(embed.t()).pow(2).mean();
  }

  at::Tensor embed = at::randn({5, 3});
  at::Tensor kernel = at::randn({4, 2, 2, 2}).contiguous(at::MemoryFormat::ChannelsLast);
  at::Tensor transposed = at::randn({5, 4}).t();
  at::Tensor frozen = at::randn({3});
  at::Tensor unused = at::randn({2});
  torch::nn::BatchNorm2d norm{4};
};

inline void take_step(Network& network, torch::optim::Optimizer& optimizer, Checkpointer& checkpoints) {
  optimizer.zero_grad();
  network.loss().backward();
  checkpoints.before_update();
  optimizer.step();
}

/// The names of the parameters and buffers that differ.
inline std::vector<std::string> differences(const torch::nn::Module& a, const torch::nn::Module& b) {
  std::vector<std::string> names;
  for (const auto& item : a.named_parameters()) {
    if (!item.value().equal(b.named_parameters()[item.key()])) names.push_back(item.key());
  }
  for (const auto& item : a.named_buffers()) {
    if (!item.value().equal(b.named_buffers()[item.key()])) names.push_back(item.key());
  }
  return names;
}

class LibraryTest : public testing::Test {
 protected:
  Stream& stream() { return config_.streams[0]; }

  TemporaryFolder folder_;
  std::filesystem::path saves_ = folder_ / "run/a";
  Config config_{.dir = folder_ / "run", .streams = {{.id = "a", .plugin = "ddp_full"}}};
};

}  // namespace cairn::test
