#include "tracking/describer.h"

#include <torch/nn/modules/embedding.h>

#include "base/fail.h"
#include "base/text.h"
#include "state/lookup.h"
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
  add_all(module.named_parameters(), Role::weight);
  add_all(module.named_buffers(), Role::buffer);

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
  for (const Entry& entry : entries_) {
    TensorInfo& info = description_.state.tensors.emplace_back(declare(entry)).info;
    // A master is refreshed from the weight of its name.
    if (!export_name || (!is_model_state(info.role) && info.role != Role::master)) continue;
    std::string name = export_name(info.name);
    if (name != info.name) info.export_name = std::move(name);
  }
}

LocalTensor Describer::declare(const Entry& entry) const {
  const Entry& data = entry.tied_to != nullptr ? *entry.tied_to : entry;
  LocalTensor local{{entry.info}};
  TensorInfo& info = local.info;
  const auto dtype = dtype_of(data.tensor.scalar_type());
  if (!dtype || data.tensor.layout() != at::kStrided || data.tensor.is_meta()) {
    fail(Kind::usage, "{} is a {}, which Cairn cannot store. Keep it dense and in a common dtype.", info.title(),
         data.tensor.toString());
  }
  info.dtype = *dtype;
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
  local.memory = memory_of(data.tensor);
  local.steady = data.steady && !data.renormed;
  return local;
}

void Describer::tensor(const std::string& name, at::Tensor& tensor, const Placement& placement) {
  if (description_.weights_only()) return;
  at::Tensor target = tensor;
  if (const TensorInfo* stored = tensor.defined() ? nullptr : find_stored(name, "")) {
    target = allocate(*stored, placement, scalar_type_of(stored->dtype));
    description_.restorers.emplace_back([&tensor, target] { tensor = target; });
  }
  if (target.defined()) add(name, "", Role::other, target, placement);
}

void Describer::slot(const at::Tensor& parameter, const std::string& name, at::Tensor& tensor,
                     const std::optional<Placement>& placement) {
  const Entry& weight = entry_of(parameter);
  owned(parameter);
  if (name.empty() || name == kMasterSlot)
    fail(Kind::usage, "a slot of {} cannot be named '{}'", weight.info.title(), name);
  if (description_.weights_only()) return;
  const Placement& placed = placement ? *placement : weight.placement;
  at::Tensor target = tensor;
  if (description_.stored != nullptr) {
    // A weight that does not fit is reported by itself, or left out of a partial load along with its state.
    const TensorInfo* stored_weight = find_stored(weight.info.name, "");
    if (stored_weight == nullptr || stored_weight->shape != weight.shape()) return;
    const TensorInfo* stored = find_stored(weight.info.name, name);
    if (stored == nullptr) {
      target.reset();
    } else if (!target.defined()) {
      const at::TensorOptions like_weight = weight.tensor.options().requires_grad(false);
      const bool follows = stored->dtype == stored_weight->dtype;
      const at::TensorOptions options = follows ? like_weight : like_weight.dtype(scalar_type_of(stored->dtype));
      const bool same_shape = !placement && stored->shape == weight.shape();
      target = same_shape ? at::empty_like(weight.tensor.detach(), options) : allocate(*stored, placed, options);
    }
    description_.restorers.emplace_back([&tensor, target] { tensor = target; });
  }
  if (target.defined()) add(weight.info.name, name, Role::slot, target, placed).steady = true;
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

std::string Describer::stored_name(const std::string& name) const {
  const TensorInfo* stored = find_stored(name, "");
  return stored != nullptr ? stored->name : "";
}

const TensorInfo* Describer::find_stored(const std::string& name, const std::string& slot) const {
  if (description_.stored == nullptr) return nullptr;
  const Lookup& lookup = description_.stored->tensors;
  const auto found = lookup.find(model_, name, slot);
  return found ? &lookup.catalog()[*found] : nullptr;
}

at::Tensor Describer::allocate(const TensorInfo& stored, const Placement& placement,
                               const at::TensorOptions& options) const {
  TensorInfo info = stored;
  info.shape = placement.shape.value_or(stored.shape);
  const Slice slice =
      Rule::of(placement, info, description_.mesh).slice_of(info.shape, description_.mesh, description_.rank);
  const bool is_box = !placement.flat && slice.count() == element_count(slice.extent);
  return at::zeros(is_box ? slice.extent : Shape{slice.count()}, options);
}

}  // namespace cairn
