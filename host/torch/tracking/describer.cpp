#include "tracking/describer.h"

#include <c10/core/InferenceMode.h>
#include <torch/nn/modules/embedding.h>

#include "base/fail.h"
#include "base/text.h"
#include "state/lookup.h"
#include "tracking/script_module.h"
#include "tracking/sparse_slot.h"
#include "tracking/tensor_memory.h"

namespace cairn {
namespace {

/// Equal for tensors that are the same elements. Views of one flat buffer are not.
using Identity = std::tuple<const void*, int64_t, at::ScalarType, Shape, Shape>;

Identity identity_of(const at::Tensor& tensor) {
  if (tensor.numel() == 0 || !tensor.has_storage()) return {tensor.unsafeGetTensorImpl(), 0, {}, {}, {}};
  return {tensor.storage().unsafeGetStorageImpl(), tensor.storage_offset(), tensor.scalar_type(), tensor.sizes().vec(),
          tensor.strides().vec()};
}

template <typename Embedding>
const void* renormed_weight(const torch::nn::Module& module) {
  const auto* embedding = module.as<Embedding>();
  return embedding != nullptr && embedding->options.max_norm() ? embedding->weight.unsafeGetTensorImpl() : nullptr;
}

}  // namespace

void Describer::module(const torch::nn::Module& module, const Layout& layout) {
  std::map<Identity, Entry*> first_with;
  std::vector<std::string> names;
  const auto add_all = [&](const torch::OrderedDict<std::string, at::Tensor>& tensors, Role role) {
    for (const auto& item : tensors) {
      const at::Tensor& tensor = item.value();
      Entry& entry = add(item.key(), "", role, tensor, {.per_rank = role == Role::buffer});
      entry.info.frozen = role == Role::weight && !tensor.requires_grad();
      Entry& first = *first_with.try_emplace(identity_of(tensor), &entry).first->second;
      if (&first != &entry) entry.tied_to = &first;
      if (const auto placed = layout.find(item.key()); placed != layout.end()) first.placement = placed->second;
      if (role == Role::weight) parameters_[tensor.unsafeGetTensorImpl()] = &first;
      if (!layout.empty()) names.push_back(item.key());
    }
  };
  const auto* script = dynamic_cast<const ScriptModule*>(&module);
  add_all(script != nullptr ? script->script_parameters() : module.named_parameters(), Role::weight);
  add_all(script != nullptr ? script->script_buffers() : module.named_buffers(), Role::buffer);

  std::ranges::sort(names);
  for (const auto& [name, placement] : layout) {
    if (std::ranges::binary_search(names, name)) continue;
    const auto meant = near_miss(name, names);
    fail(Kind::usage, "the layout of '{}' places '{}', which is no parameter or buffer of its module.{}", model_, name,
         meant ? " Did you mean '" + *meant + "'?" : "");
  }
  module.apply([&](const torch::nn::Module& part) {
    for (const void* weight :
         {renormed_weight<torch::nn::Embedding>(part), renormed_weight<torch::nn::EmbeddingBag>(part)}) {
      if (const auto found = parameters_.find(weight); found != parameters_.end()) found->second->renormed = true;
    }
  });
}

void Describer::finish(const ExportName& export_name) {
  description_.state.tensors.reserve(description_.state.tensors.size() + entries_.size());
  for (Entry& entry : entries_) {
    TensorInfo& info = entry.info;
    // A master is refreshed from the weight of its name.
    if (export_name && (is_model_state(info.role) || info.role == Role::master)) {
      std::string name = export_name(info.name);
      if (name != info.name) info.export_name = std::move(name);
    }
    if (entry.placement.resizable && description_.stored != nullptr) take_stored_shape(entry);
    description_.state.tensors.push_back(declare(entry));
  }
}

void Describer::take_stored_shape(Entry& entry) const {
  const Lookup& lookup = description_.stored->tensors;
  const auto found = lookup.find(entry.info, entry.info.slot);
  if (!found) return;
  const Shape& shape = stored_.shape_of(lookup.catalog()[*found], entry.placement);
  if (shape == entry.shape()) return;
  entry.replaced = entry.tensor;
  // Only an inference tensor's data can replace another's.
  const c10::InferenceMode as_it_was_made(entry.replaced.is_inference());
  entry.tensor = at::empty(shape, entry.tensor.options().requires_grad(false));
}

LocalTensor Describer::declare(const Entry& entry) const {
  const Entry& data = entry.tied_to != nullptr ? *entry.tied_to : entry;
  LocalTensor local{{entry.info}};
  TensorInfo& info = local.info;
  if (!is_storable(data.tensor)) {
    fail(Kind::usage, "{} is a {}, which Cairn cannot store. Keep it dense and in a common dtype.", info.title(),
         data.tensor.toString());
  }
  info.dtype = dtype_of(data.tensor.scalar_type()).value();
  info.shape = data.shape();
  local.rule = Rule::of(data.placement, info, description_.mesh);
  if (entry.tied_to != nullptr) {
    info.tied_to = data.info.name;
    return local;
  }
  const int64_t count = local.rule.slice_of(info.shape, description_.mesh, description_.rank).count();
  if (data.tensor.numel() != count) {
    fail(Kind::usage,
         "{} has {} elements, but its placement gives this rank {} of the whole {}. Leave out any padding.",
         info.title(), data.tensor.numel(), count, format_shape(info.shape));
  }
  local.memory = memory_of(data.tensor, data.replaced);
  local.steady = data.steady && !data.renormed;
  return local;
}

void Describer::tensor(const std::string& name, at::Tensor& tensor, const Placement& placement) {
  if (description_.weights_only()) return;
  const std::string full_name = values_.qualified(name);
  if (placement.per_rank && was_undefined(name, tensor)) {
    if (const auto others = description_.stored->tensors.find(model_, full_name))
      description_.declined.push_back(*others);
    description_.restorers.emplace_back([&tensor] { tensor.reset(); });
    return;
  }
  at::Tensor target = tensor;
  if (const TensorInfo* stored = tensor.defined() ? nullptr : stored_.find(full_name)) {
    target = stored_.allocate(*stored, placement, scalar_type_of(stored->dtype));
    description_.restorers.emplace_back([&tensor, target] { tensor = target; });
  }
  if (target.defined()) add(full_name, "", Role::other, target, placement);
}

/// A rank that has no copy of a per-rank tensor says so, or a load would take it for a new rank and give it another's.
bool Describer::was_undefined(const std::string& name, const at::Tensor& tensor) {
  const std::string key = "cairn/undefined/" + values_.key(name);
  if (description_.stored != nullptr) return description_.stored->rank_values.contains(key);
  if (!tensor.defined()) description_.state.rank_values[key] = true;
  return false;
}

void Describer::slot(const at::Tensor& parameter, const std::string& name, at::Tensor& tensor,
                     const std::optional<Placement>& placement) {
  const Entry& weight = entry_of(parameter);
  owned(parameter);
  if (name.empty() || name == kMasterSlot)
    fail(Kind::usage, "a slot of {} cannot be named '{}'", weight.info.title(), name);
  if (description_.weights_only()) return;
  const Placement& placed = placement ? *placement : weight.placement;
  const bool loading = description_.stored != nullptr;
  const bool sparse = tensor.defined() && tensor.is_sparse();
  if (loading ? has_sparse_slot(*this, parameter, name) : sparse && !is_cut(parameter))
    return describe_sparse_slot(*this, parameter, name, tensor);
  // The parts of a sparse tensor could not be cut afresh for another mesh.
  at::Tensor target = sparse ? tensor.to_dense() : tensor;
  if (loading) {
    // A weight that does not fit is reported by itself, or left out of a partial load along with its state.
    if (!fits_stored(weight)) return;
    const TensorInfo* stored_weight = stored_.find(weight.info.name);
    const TensorInfo* stored = stored_.find(weight.info.name, values_.qualified(name));
    if (stored == nullptr) {
      target.reset();
    } else if (!target.defined()) {
      const at::TensorOptions like_weight = weight.tensor.options().requires_grad(false);
      const bool follows = stored->dtype == stored_weight->dtype;
      const at::TensorOptions options = follows ? like_weight : like_weight.dtype(scalar_type_of(stored->dtype));
      const bool same_shape = !placement && stored->shape == weight.shape();
      target =
          same_shape ? at::empty_like(weight.tensor.detach(), options) : stored_.allocate(*stored, placed, options);
    }
    description_.restorers.emplace_back([&tensor, target] { tensor = target; });
  }
  if (target.defined()) add(weight.info.name, values_.qualified(name), Role::slot, target, placed).steady = true;
}

void Describer::master(const at::Tensor& parameter, const at::Tensor& tensor,
                       const std::optional<Placement>& placement) {
  const Placement placed = placement.value_or(entry_of(parameter).placement);
  add(owned(parameter), std::string(kMasterSlot), Role::master, tensor, placed).steady = true;
}

void Describer::shard(const at::Tensor& parameter, const at::Tensor& tensor, const Placement& placement) {
  Entry& weight = entry_of(parameter);
  weight.tensor = tensor;
  weight.placement = placement;
  weight.steady = true;
}

const std::string& Describer::owned(const at::Tensor& parameter) {
  Entry& weight = entry_of(parameter);
  weight.steady = true;
  return weight.info.name;
}

Describer::Entry& Describer::add(const std::string& name, const std::string& slot, Role role, const at::Tensor& tensor,
                                 Placement placement) {
  TensorInfo info{.model = model_, .name = name, .slot = slot, .role = role};
  if (!tensor.defined()) fail(Kind::usage, "{} is an undefined tensor", info.title());
  return entries_.emplace_back(Entry{std::move(info), tensor, std::move(placement)});
}

Describer::Entry& Describer::entry_of(const at::Tensor& parameter) {
  const auto found = parameters_.find(parameter.unsafeGetTensorImpl());
  if (found == parameters_.end()) {
    fail(Kind::usage,
         "the optimizer of '{}' has a parameter of shape {} that is not its module's. Track an optimizer with a "
         "module that holds all of its parameters.",
         model_, format_shape(parameter.sizes().vec()));
  }
  return *found->second;
}

Rule Describer::rule_of(const Entry& entry) const {
  TensorInfo info = entry.info;
  info.shape = entry.shape();
  return Rule::of(entry.placement, info, description_.mesh);
}

bool Describer::is_cut(const at::Tensor& parameter) {
  const Rule rule = rule_of(entry_of(parameter));
  return rule.split || rule.flat || rule.slice;
}

Slice Describer::slice_of(const at::Tensor& parameter) {
  const Entry& weight = entry_of(parameter);
  return rule_of(weight).slice_of(weight.shape(), description_.mesh, description_.rank);
}

bool Describer::fits_stored(const Entry& weight) const {
  const TensorInfo* stored = stored_.find(weight.info.name);
  return stored != nullptr && stored->shape == weight.shape();
}

bool Describer::has_stored_slot(const at::Tensor& parameter, const std::string& name) {
  const Entry& weight = entry_of(parameter);
  return fits_stored(weight) && stored_.find(weight.info.name, values_.qualified(name)) != nullptr;
}

std::string Describer::stored_name(const std::string& name) const {
  const TensorInfo* stored = stored_.find(name);
  return stored != nullptr ? stored->name : "";
}

}  // namespace cairn
