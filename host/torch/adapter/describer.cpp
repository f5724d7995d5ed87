#include "adapter/describer.h"

#include <ATen/ops/empty_like.h>
#include <ATen/ops/zeros.h>

#include "adapter/sparse_slot.h"
#include "adapter/tensor_memory.h"

namespace cairn {

void Describer::tensor(const std::string& name, at::Tensor& tensor, const Placement& placement) {
  if (description().weights_only()) return;
  if (placement.per_rank && object_.stays_absent(name, tensor.defined())) {
    description().restorers.emplace_back([&tensor] { tensor.reset(); });
    return;
  }
  at::Tensor target = tensor;
  if (const TensorInfo* stored = tensor.defined() ? nullptr : object_.stored_tensor(values().qualified(name))) {
    target = at::zeros(object_.shape_to_load(*stored, placement), scalar_type_of(stored->dtype));
    description().restorers.emplace_back([&tensor, target] { tensor = target; });
  }
  if (target.defined()) object_.add_tensor(name, handle_of(target), placement);
}

void Describer::slot(const at::Tensor& parameter, const std::string& name, at::Tensor& tensor,
                     const std::optional<Placement>& placement) {
  DescribedTensor& weight = described(parameter);
  ObjectDescriber::note_slot(weight, name);
  // A custom optimizer has no groups, so its order is that in which it names its parameters.
  if (TrackedOptimizer* optimizer = description().optimizer(); optimizer != nullptr && optimizer->groups.empty())
    optimizer->parameters.push_back(weight.info.name);
  if (description().weights_only()) return;
  const bool loading = description().loading();
  const bool sparse = tensor.defined() && tensor.is_sparse();
  if (loading ? has_sparse_slot(object_, weight, name) : sparse && !object_.is_sharded(weight))
    return describe_sparse_slot(*this, parameter, name, tensor);
  // A sharded slot is stored dense, since the parts of a sparse tensor could not be cut again for another mesh.
  at::Tensor target = sparse ? tensor.to_dense() : tensor;
  if (loading) {
    // A weight that does not fit is reported by itself, or left out of a partial load along with its state.
    if (!object_.fits_stored(weight)) return;
    const TensorInfo* stored = object_.stored_slot(weight, name);
    if (stored == nullptr) {
      target.reset();
    } else if (!target.defined()) {
      target = create_slot(weight, *stored, placement);
    }
    description().restorers.emplace_back([&tensor, target] { tensor = target; });
  }
  if (target.defined()) object_.add_slot(weight, name, handle_of(target), placement ? *placement : weight.placement);
}

/// The slot goes on the weight's device. If it was stored in the weight's dtype, it takes the weight's present one. A
/// count of steps does not, since a narrower float would round it.
at::Tensor Describer::create_slot(const DescribedTensor& weight, const TensorInfo& stored,
                                  const std::optional<Placement>& placement) const {
  const at::Tensor& like = tensor_of(*weight.handle);
  at::TensorOptions options = like.options().requires_grad(false);
  if (stored.slot == object_.values().qualified("step") ||
      stored.dtype != object_.stored_tensor(weight.info.name)->dtype)
    options = options.dtype(scalar_type_of(stored.dtype));
  if (!placement && stored.shape == weight.whole_shape()) return at::empty_like(like.detach(), options);
  return at::zeros(object_.shape_to_load(stored, placement.value_or(weight.placement)), options);
}

void Describer::master(const at::Tensor& parameter, const at::Tensor& tensor,
                       const std::optional<Placement>& placement) {
  object_.add_master(described(parameter), handle_of(tensor), placement);
}

void Describer::shard(const at::Tensor& parameter, const at::Tensor& tensor, const Placement& placement) {
  ObjectDescriber::use_shard(described(parameter), handle_of(tensor), placement);
}

}  // namespace cairn
