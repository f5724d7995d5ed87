#pragma once

#include <torch/csrc/jit/api/module.h>
#include <torch/nn/module.h>

#include "adapter/describer.h"

namespace cairn {

/// Stands for a TorchScript module in a ModuleRef. It registers no tensors, since a script may replace its buffers in
/// any forward pass: they are asked for afresh each time.
class ScriptModule final : public torch::nn::Module {
 public:
  explicit ScriptModule(const torch::jit::Module& script) : script_(script) {}

  torch::OrderedDict<std::string, at::Tensor> script_parameters() const;
  torch::OrderedDict<std::string, at::Tensor> script_buffers() const;
  /// For the other attributes that a script may assign to: tensors, and the numbers, flags and strings that have
  /// changed since this call. The rest of those are configuration, which a load leaves alone.
  Describe describe_attributes() const;

 private:
  torch::jit::Module script_;
};

}  // namespace cairn
