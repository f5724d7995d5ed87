// Writes each kind of archive that LibTorch users have into the working folder, for test_torch_files_libtorch.py.
#include <torch/nn/module.h>
#include <torch/optim.h>
#include <torch/serialize.h>

#include <iostream>
#include <memory>
#include <string>
#include <vector>

namespace {

using Module = std::shared_ptr<torch::nn::Module>;

Module layer(int64_t rows, int64_t columns) {
  auto module = std::make_shared<torch::nn::Module>();
  module->register_parameter("weight", torch::randn({rows, columns}));
  module->register_parameter("bias", torch::randn({rows}));
  return module;
}

/// It has a child called "model", which is part of its weights' names.
Module network() {
  auto module = std::make_shared<torch::nn::Module>();
  module->register_module("model", std::make_shared<torch::nn::Module>())->register_module("0", layer(3, 2));
  module->register_module("head", layer(1, 3))->register_buffer("seen", torch::tensor(7));
  return module;
}

/// The first parameter gets no gradient, and the last is in a group of its own.
template <typename Optimizer, typename Options>
Optimizer stepped(const Module& module, const Options& options) {
  const std::vector<torch::Tensor> all = module->parameters();
  Optimizer optimizer({torch::optim::OptimizerParamGroup({all.begin(), all.end() - 1}),
                       torch::optim::OptimizerParamGroup({all.back()})},
                      options);
  for (int step = 0; step < 3; ++step) {
    for (size_t i = 1; i < all.size(); ++i) all[i].mutable_grad() = torch::full_like(all[i], static_cast<double>(i));
    optimizer.step();
  }
  return optimizer;
}

template <typename Savable>
void write_under(torch::serialize::OutputArchive& archive, const std::string& key, const Savable& savable) {
  torch::serialize::OutputArchive nested;
  savable.save(nested);
  archive.write(key, nested);
}

}  // namespace

int main() try {
  namespace optim = torch::optim;
  torch::manual_seed(1);
  const Module module = network();
  torch::save(stepped<optim::SGD>(module, optim::SGDOptions(0.5).momentum(0.25)), "SGD.pt");
  torch::save(stepped<optim::Adam>(module, optim::AdamOptions(0.5).amsgrad(true)), "Adam.pt");
  torch::save(stepped<optim::RMSprop>(module, optim::RMSpropOptions(0.5).momentum(0.25).centered(true)), "RMSprop.pt");
  torch::save(stepped<optim::Adagrad>(module, optim::AdagradOptions(0.5)), "Adagrad.pt");
  const auto optimizer = stepped<optim::AdamW>(module, optim::AdamWOptions(0.5).betas({0.5, 0.75}));
  torch::save(optimizer, "AdamW.pt");
  torch::save(module, "model.pt");
  torch::save(torch::arange(6).view({2, 3}).t(), "tensor.pt");
  torch::save(std::vector{torch::arange(2), torch::arange(3)}, "vector.pt");

  torch::serialize::OutputArchive under_keys;
  write_under(under_keys, "model", *module);
  write_under(under_keys, "optimizer", optimizer);
  under_keys.write("step", torch::tensor(3));
  under_keys.write("epoch", c10::IValue(1));
  under_keys.save_to("under_keys.pt");

  torch::serialize::OutputArchive together;
  module->save(together);
  optimizer.save(together);
  together.save_to("together.pt");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
