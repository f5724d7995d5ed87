// Cairn and torch::save over tensors that Python owns, so that every contender has the same state and the same
// training loop. bridge.py calls these. Cairn is used through its public API alone.
#include <torch/nn/module.h>
#include <torch/optim.h>
#include <torch/serialize.h>

#include <span>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>

#include "cairn/checkpointer.h"
#include "guarded.h"

namespace cairn::bench {
namespace {

/// A module and its AdamW.
class Model {
 public:
  /// `data` has the weight and Adam's two moments, of this rank's `rows` of the whole `shape`. A weight
  /// with null moments is frozen.
  void add(const std::string& name, std::vector<int64_t> shape, int64_t rows, std::span<float* const, 3> data,
           at::Device device) {
    if (rows != shape[0]) layout[name] = {.shape = shape, .split = 0};
    shape[0] = rows;
    const size_t dot = name.rfind('.');
    const bool is_trained = data[1] != nullptr;
    torch::nn::Module& owner = submodule(name.substr(0, dot));
    const at::Tensor weight =
        owner.register_parameter(name.substr(dot + 1), at::from_blob(data[0], shape, device), is_trained);
    if (!is_trained) return;
    auto moments = std::make_unique<torch::optim::AdamWParamState>();
    moments->step(1);
    moments->exp_avg(at::from_blob(data[1], shape, device));
    moments->exp_avg_sq(at::from_blob(data[2], shape, device));
    optimizer.param_groups()[0].params().push_back(weight);
    optimizer.state()[weight.unsafeGetTensorImpl()] = std::move(moments);
  }

  std::shared_ptr<torch::nn::Module> module = std::make_shared<torch::nn::Module>();
  torch::optim::AdamW optimizer{std::vector<at::Tensor>()};
  Layout layout;

 private:
  torch::nn::Module& submodule(const std::string& path) {
    if (const auto found = submodules_.find(path); found != submodules_.end()) return *found->second;
    const size_t dot = path.rfind('.');
    torch::nn::Module& parent = dot == std::string::npos ? *module : submodule(path.substr(0, dot));
    return *(submodules_[path] = parent.register_module(path.substr(dot + 1), std::make_shared<torch::nn::Module>()));
  }

  std::map<std::string, std::shared_ptr<torch::nn::Module>> submodules_;
};

/// Each Checkpointer of a process needs keys of its own in the store.
Ranks join_ranks(const Model& model) {
  static const Ranks joined = Ranks::from_environment();
  static int count = 0;
  Ranks ranks = joined;
  if (ranks.store) ranks.store = c10::make_intrusive<c10d::PrefixStore>(std::to_string(++count), ranks.store);
  if (!model.layout.empty()) ranks.mesh = Mesh{.tensor = ranks.world_size};
  return ranks;
}

}  // namespace

extern "C" {

int bench_new_model(Model** model) {
  return guarded([&] { *model = new Model; });
}

int bench_add(Model* model, const char* name, const int64_t* shape, int64_t dimensions, int64_t rows,
              float* const* data, const char* device) {
  return guarded([&] {
    model->add(name, {shape, shape + dimensions}, rows, std::span<float* const, 3>(data, 3), at::Device(device));
  });
}

int bench_delete_model(Model* model) {
  return guarded([&] { delete model; });
}

int bench_torch_save(Model* model, const char* weights, const char* optimizer) {
  return guarded([&] {
    torch::save(model->module, weights);
    torch::save(model->optimizer, optimizer);
  });
}

int bench_torch_load(Model* model, const char* weights, const char* optimizer) {
  return guarded([&] {
    torch::load(model->module, weights);
    torch::load(model->optimizer, optimizer);
  });
}

/// The weight and moments of the parameter at `index`, which torch::load has put in memory of its own.
int bench_data_of(Model* model, int64_t index, const void** data) {
  return guarded([&] {
    const at::Tensor& weight = model->optimizer.param_groups()[0].params()[index];
    auto& moments =
        dynamic_cast<torch::optim::AdamWParamState&>(*model->optimizer.state().at(weight.unsafeGetTensorImpl()));
    std::ranges::copy(std::array{weight.data_ptr(), moments.exp_avg().data_ptr(), moments.exp_avg_sq().data_ptr()},
                      data);
  });
}

int bench_open(Model* model, const char* config, Checkpointer** checkpoints) {
  return guarded([&] {
    *checkpoints = new Checkpointer(std::filesystem::path(config), join_ranks(*model));
    (*checkpoints)->track("default", model->module, model->optimizer, model->layout);
  });
}

int bench_resume(Checkpointer* checkpoints) {
  return guarded([&] { checkpoints->resume(); });
}

int bench_before_update(Checkpointer* checkpoints) {
  return guarded([&] { checkpoints->before_update(); });
}

int bench_end_step(Checkpointer* checkpoints, int64_t ends_episode) {
  return guarded([&] { checkpoints->end_step({.ends_episode = ends_episode != 0}); });
}

/// Keeps the newest step that any stream has committed in `step`, on rank 0.
int bench_follow_commits(Checkpointer* checkpoints, int64_t* step) {
  return guarded([&] { checkpoints->on_saved([step](const SaveStats& it) { *step = std::max(*step, it.step); }); });
}

int bench_close(Checkpointer* checkpoints) {
  return guarded([&] { delete checkpoints; });
}

}  // extern "C"

}  // namespace cairn::bench
