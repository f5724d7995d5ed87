#include "tracking/stored_tensors.h"

#include <ATen/ops/zeros.h>

namespace cairn {

const TensorInfo* StoredTensors::find(const std::string& name, const std::string& slot) const {
  if (description_.stored == nullptr) return nullptr;
  const Lookup& lookup = description_.stored->tensors;
  const auto found = lookup.find(model_, name, slot);
  return found ? &lookup.catalog()[*found] : nullptr;
}

const Shape& StoredTensors::shape_of(const TensorInfo& stored, const Placement& placement) const {
  const Catalog& catalog = description_.stored->tensors.catalog();
  const bool own_copy = placement.per_rank && !description_.weights_only();
  const auto unstacked = own_copy ? find_unstacked(catalog, stored, description_.rank) : std::nullopt;
  return unstacked ? catalog[*unstacked].shape : stored.shape;
}

at::Tensor StoredTensors::allocate(const TensorInfo& stored, const Placement& placement,
                                   const at::TensorOptions& options) const {
  TensorInfo info = stored;
  info.shape = placement.shape.value_or(shape_of(stored, placement));
  const Slice slice =
      Rule::of(placement, info, description_.mesh).slice_of(info.shape, description_.mesh, description_.rank);
  const bool is_box = !placement.flat && slice.count() == element_count(slice.extent);
  return at::zeros(is_box ? slice.extent : Shape{slice.count()}, options);
}

}  // namespace cairn
