#include "plugin/catalog_view.h"

namespace cairn {
namespace {

bool is_frozen_weight_or_its_master(const Catalog& catalog, const TensorInfo& tensor) {
  if (tensor.role != Role::master) return tensor.role == Role::weight && tensor.frozen;
  const std::optional<size_t> weight = catalog.find(tensor.model, tensor.name);
  return weight && catalog[*weight].role == Role::weight && catalog[*weight].frozen;
}

}  // namespace

CatalogView::CatalogView(std::shared_ptr<const Catalog> catalog, std::optional<int> rank)
    : catalog_(std::move(catalog)), rank_(rank), tensors_(catalog_->size()) {
  for (size_t index = 0; index < tensors_.size(); ++index) {
    const Catalog::Entry& entry = (*catalog_)[index];
    Tensor& tensor = tensors_[index];
    if (rank && !entry.tied()) tensor.held = catalog_->held(index, *rank);
    if (tensor.held) tensor.held_abi = part_abi(*tensor.held);
    tensor.abi = {.size = sizeof(cairn_tensor),
                  .role = static_cast<uint32_t>(entry.role),
                  .model = entry.model.c_str(),
                  .name = entry.name.c_str(),
                  .slot = entry.slot.c_str(),
                  .key = catalog_->key(index).c_str(),
                  .dtype = entry.dtype,
                  .dimensions = static_cast<uint32_t>(entry.shape.size()),
                  .shape = entry.shape.data(),
                  .tied_to = entry.tied() ? catalog_->untied(index) : CAIRN_NO_TENSOR,
                  .holders = ranks_abi(catalog_->holders(index)),
                  .held = tensor.held ? &tensor.held_abi : nullptr};
    if (is_frozen_weight_or_its_master(*catalog_, entry)) tensor.abi.flags = CAIRN_TENSOR_FROZEN;
    pointers_.push_back(&tensor.abi);
  }
  for (int other = 0; other < catalog_->mesh().size(); ++other) {
    const auto [data, tensor, pipeline, sharding] = catalog_->mesh().coordinates(other);
    coordinates_.push_back({static_cast<uint32_t>(data), static_cast<uint32_t>(tensor), static_cast<uint32_t>(pipeline),
                            static_cast<uint32_t>(sharding)});
  }
  abi_ = {.size = sizeof(cairn_catalog),
          .world_size = static_cast<uint32_t>(coordinates_.size()),
          .coordinates = coordinates_.data(),
          .tensor_count = pointers_.size(),
          .tensors = pointers_.data(),
          .context = this,
          .parts = visit_parts};
}

cairn_ranks CatalogView::ranks_abi(Catalog::RankSet set) const {
  const RankList& ranks = catalog_->rank_sets()[set];
  return {ranks.data(), static_cast<uint32_t>(ranks.size()), set};
}

cairn_part CatalogView::part_abi(const Catalog::Part& part) const {
  return {sizeof(cairn_part), part.slice.abi(), ranks_abi(part.replicas)};
}

cairn_status CatalogView::visit_parts(void* context, uint64_t tensor, const cairn_slice* wanted,
                                      cairn_status (*visit)(void*, const cairn_part*), void* user) {
  const auto& view = *static_cast<const CatalogView*>(context);
  if (tensor >= view.catalog().size()) return CAIRN_FAILED;
  try {
    const Shape& shape = view.catalog()[tensor].shape;
    const Slice slice = wanted != nullptr ? Slice::from_abi(*wanted, shape.size()) : Slice::whole(shape);
    if (!slice.fits(shape)) return CAIRN_FAILED;
    cairn_status status = CAIRN_OK;
    view.catalog().for_each_part(tensor, slice, [&](const Catalog::Part& part) {
      const cairn_part abi = view.part_abi(part);
      if (status == CAIRN_OK) status = visit(user, &abi);
    });
    return status;
  } catch (const std::bad_alloc&) {
    return CAIRN_FAILED;
  }
}

}  // namespace cairn
