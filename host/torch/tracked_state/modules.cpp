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
void note_max_norm(ObjectDescriber& model, const torch::nn::Module& module) {
  const auto* embedding = module.as<Embedding>();
  if (embedding != nullptr && embedding->options.max_norm())
    model.note_change_in_forward(embedding->weight.unsafeGetTensorImpl());
}

}  // namespace

Describe describe_module(const ModuleRef& module, Layout layout) {
  return [module, layout = std::move(layout)](Describer& describer) {
    ObjectDescriber& model = describer.object();
    if (module.get() == nullptr) fail(Kind::usage, "the module '{}' is null", model.name());
    model.add_module(tensors_of_module(*module.get()), layout);
    std::as_const(*module.get()).apply([&](const torch::nn::Module& part) {
      note_max_norm<torch::nn::Embedding>(model, part);
      note_max_norm<torch::nn::EmbeddingBag>(model, part);
    });
  };
}

}  // namespace cairn
