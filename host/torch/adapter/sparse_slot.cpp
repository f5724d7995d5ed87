#include "adapter/sparse_slot.h"

#include <ATen/ops/_sparse_coo_tensor_unsafe.h>
#include <ATen/ops/_validate_sparse_coo_tensor_args.h>
#include <ATen/ops/scalar_tensor.h>

namespace cairn {
namespace {

struct SparseParts {
  at::Tensor indices;
  at::Tensor values;
  at::Tensor coalesced;
};

at::Tensor joined(const SparseParts& parts, const Shape& shape) {
  at::_validate_sparse_coo_tensor_args(parts.indices, parts.values, shape);
  return at::_sparse_coo_tensor_unsafe(parts.indices, parts.values, shape, parts.values.options().layout(at::kSparse),
                                       parts.coalesced.item<bool>());
}

at::Tensor dense_slice(const at::Tensor& sparse, const Slice& slice) {
  at::Tensor box = sparse.to_dense();
  for (int64_t axis = 0; axis < box.dim(); ++axis) box = box.narrow(axis, slice.offset[axis], slice.extent[axis]);
  return box.flatten().slice(0, slice.begin, slice.end).clone();
}

}  // namespace

bool has_sparse_slot(const ObjectDescriber& model, const DescribedTensor& parameter, const std::string& name) {
  return model.stored_slot(parameter, name + ".sparse_indices") != nullptr;
}

void describe_sparse_slot(Describer& describer, const at::Tensor& parameter, const std::string& name,
                          at::Tensor& tensor) {
  const DescribedTensor& weight = describer.described(parameter);
  const bool loading = describer.description().loading();
  const auto parts = std::make_shared<SparseParts>();
  if (!loading) *parts = {tensor._indices(), tensor._values(), at::scalar_tensor(tensor.is_coalesced(), at::kBool)};
  const Placement placement{.per_rank = weight.placement.per_rank, .resizable = true};
  describer.slot(parameter, name + ".sparse_indices", parts->indices, placement);
  describer.slot(parameter, name + ".sparse_values", parts->values, placement);
  describer.slot(parameter, name + ".sparse_coalesced", parts->coalesced, placement);
  if (!loading) return;
  describer.description().restorers.emplace_back([&tensor, parts, parameter, shape = weight.whole_shape(),
                                                  sharded = describer.object().is_sharded(weight),
                                                  slice = describer.object().slice_of(weight)] {
    const at::Tensor whole = joined(*parts, shape);
    tensor = sharded ? dense_slice(whole, slice).view(parameter.sizes()) : whole;
  });
}

}  // namespace cairn
