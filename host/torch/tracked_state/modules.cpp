#include "tracked_state/modules.h"

#include <torch/nn/modules/embedding.h>

#include "adapter/tensor_memory.h"
#include "base/fail.h"
#include "tracked_state/script_module.h"

namespace cairn {
namespace {

std::vector<ModuleTensor> tensors_of_module(const torch::nn::Module& module) {
  std::vector<ModuleTensor> tensors;
  const auto add_all = [&](const torch::OrderedDict<std::string, at::Tensor>& named, Role role) {
    tensors.reserve(tensors.size() + named.size());
    for (const auto& item : named) {
      const bool frozen = role == Role::weight && !item.value().requires_grad();
      tensors.push_back({item.key(), role, handle_of(item.value()), frozen});
    }
  };
  const auto* script = dynamic_cast<const ScriptModule*>(&module);
  add_all(script != nullptr ? script->script_parameters() : module.named_parameters(), Role::weight);
  add_all(script != nullptr ? script->script_buffers() : module.named_buffers(), Role::buffer);
  return tensors;
}

/// With max_norm, an embedding's forward pass rescales the rows that it looks up, in place.
template <typename Embedding>
const void* rescaled_weight(const torch::nn::Module& module) {
  const auto* embedding = module.as<Embedding>();
  return embedding != nullptr && embedding->options.max_norm() ? embedding->weight.unsafeGetTensorImpl() : nullptr;
}

/// The id of the parameter that the module's forward pass changes, or null.
const void* changed_in_forward(const torch::nn::Module& module) {
  const void* const weight = rescaled_weight<torch::nn::Embedding>(module);
  return weight != nullptr ? weight : rescaled_weight<torch::nn::EmbeddingBag>(module);
}

void outline_own_tensors(Outliner& outliner, const std::string& path, const torch::nn::Module& module) {
  outliner.note(path);
  for (const auto& named : {module.named_parameters(/*recurse=*/false), module.named_buffers(/*recurse=*/false)}) {
    outliner.note(std::ssize(named));
    for (const auto& item : named) {
      outliner.note(item.key());
      outliner.note(int64_t{item.value().requires_grad()});
      outliner.add(item.value());
    }
  }
  outliner.note_reference(changed_in_forward(module));
}

}  // namespace

Describe describe_module(const ModuleRef& module, Layout layout) {
  return [module, layout = std::move(layout)](Describer& describer) {
    ObjectDescriber& model = describer.object();
    if (module.get() == nullptr) fail(Kind::usage, "the module '{}' is null", model.name());
    model.add_module(tensors_of_module(*module.get()), layout);
    std::as_const(*module.get()).apply([&](const torch::nn::Module& part) {
      model.note_change_in_forward(changed_in_forward(part));
    });
  };
}

OutlinePart outline_module(const ModuleRef& module) {
  if (dynamic_cast<const ScriptModule*>(module.get()) != nullptr) return {};
  if (dynamic_cast<const Stateful*>(module.get()) != nullptr) return {};
  return [module](Outliner& outliner) {
    std::as_const(*module.get()).apply([&](const std::string& path, const torch::nn::Module& part) {
      outline_own_tensors(outliner, path, part);
    });
  };
}

}  // namespace cairn
