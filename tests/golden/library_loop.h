// A loop of one's own on two ranks, with all that only the library stores. The golden run `library` is its work, so it
// must stay as it is.
#pragma once

#include <torch/nn/modules/batchnorm.h>
#include <torch/optim.h>

#include <limits>
#include <torch/csrc/distributed/c10d/HashStore.hpp>

#include "cairn/checkpointer.h"
#include "torch/thread_ranks.h"

namespace cairn::test {

inline constexpr uint64_t kLibrarySeed = 11;

/// One rank's state. Its steps draw no random numbers, since the ranks are threads and share a generator.
struct LibraryLoop {
  explicit LibraryLoop(int own_rank) : rank(own_rank) {}

  void track(Checkpointer& checkpoints) {
    checkpoints.track("actor", actor, adam,
                      {{"split", {.shape = {{2, 4}}, .split = 1}},
                       {"boxed", {.shape = {{4}}, .box = Placement::Box{.offset = {2 - 2 * rank}, .extent = {2}}}}});
    checkpoints.track("critic", critic, sgd);
    checkpoints.export_names("critic", [](const std::string& name) { return "value." + name; });
    checkpoints.track("decay", decay);
    checkpoints.track("extra", [this](State& state) {
      state.value("seen", seen, Scope::per_rank);
      state.value("bytes", bytes);
      state.value("best", best);
      state.value("warm", warm);
      state.tensor("order", order);
      state.tensor("replay", replay, {.per_rank = true});
    });
  }

  void step() {
    for (const at::Tensor& parameter : {split, boxed, norm->weight, head}) {
      parameter.mutable_grad() = (3 * parameter.detach()).cos();
    }
    adam.step();
    sgd.step();
    decay.step();
    seen += rank + 1;
    norm(at::arange(4.0).view({2, 2}) * seen);
    bytes += '\xff';
    best = -std::numeric_limits<double>::infinity();
    warm = true;
    order = order.roll(1);
    replay += seen;
  }

  std::vector<at::Tensor> tensors() const {
    return {split, boxed, norm->weight, norm->running_mean, norm->num_batches_tracked, head, order, replay};
  }
  auto values() { return std::tuple(seen, bytes, best, warm, adam.param_groups()[0].options().get_lr()); }

  int rank;
  torch::nn::Module actor;
  at::Tensor split = actor.register_parameter("split", at::arange(4.0).view({2, 2}) + 4 * rank);
  at::Tensor boxed = actor.register_parameter("boxed", at::arange(2.0) - 2 * rank);
  torch::nn::BatchNorm1d norm = actor.register_module("norm", torch::nn::BatchNorm1d(2));
  torch::optim::Adam adam{actor.parameters(), torch::optim::AdamOptions(0.1).amsgrad(true)};
  torch::optim::StepLR decay{adam, 2, 0.5};

  torch::nn::Module critic;
  at::Tensor head = critic.register_parameter("head", at::arange(3.0));
  torch::optim::SGD sgd{critic.parameters(), torch::optim::SGDOptions(0.1).momentum(0.9)};

  int64_t seen = 0;
  std::string bytes;
  double best = 0;
  bool warm = false;
  at::Tensor order = at::arange(7);
  at::Tensor replay = at::zeros({2});
};

/// Resumes as the config says, and trains up to `steps`. Gives `at_end` each rank's state and where it started.
inline void run_library_loop(const Config& config, int64_t steps,
                             const std::function<void(LibraryLoop&, const Start&)>& at_end = {}) {
  const auto store = c10::make_intrusive<c10d::HashStore>();
  on_threads(2, [&](int rank) {
    LibraryLoop loop(rank);
    Checkpointer checkpoints(config, {store, rank, 2, Mesh{.tensor = 2}, /*loopback=*/true});
    loop.track(checkpoints);
    const Start start = checkpoints.resume();
    for (int64_t step = start.step; step < steps; ++step) {
      loop.step();
      checkpoints.end_step({.ends_episode = true});
    }
    checkpoints.finish();
    if (at_end) at_end(loop, start);
  });
}

}  // namespace cairn::test
