#include "state/declaration.h"

#include <map>
#include <utility>

#include "base/fail.h"
#include "base/text.h"

namespace cairn {

std::string tensor_key(std::string_view name, std::string_view slot) {
  std::string key(name);
  if (!slot.empty()) key.append(":").append(slot);
  return key;
}

std::string TensorInfo::title() const { return printable(model + "/" + key()); }

void use_export_names(const std::vector<TensorInfo*>& tensors) {
  std::map<std::pair<std::string, std::string>, std::string> renamed;
  for (TensorInfo* tensor : tensors) {
    if (!tensor->export_name.empty()) renamed[{tensor->model, tensor->name}] = std::exchange(tensor->export_name, {});
  }
  if (renamed.empty()) return;
  for (TensorInfo* tensor : tensors) {
    for (std::string* name : {&tensor->name, &tensor->tied_to}) {
      if (const auto found = renamed.find({tensor->model, *name}); found != renamed.end()) *name = found->second;
    }
  }
}

Rule Rule::of(const Placement& placement, const TensorInfo& tensor, const Mesh& mesh,
              std::span<const ChunkCut> chunks) {
  const auto refuse = [&](std::string_view why) { fail(Kind::usage, "the placement of {} {}", tensor.title(), why); };
  const bool by_mesh = placement.split || placement.flat;
  if ((by_mesh || placement.box) && !placement.shape) refuse("needs the whole tensor's `shape`");
  if (int{by_mesh} + int{placement.box.has_value()} + int{placement.per_rank} > 1) {
    refuse("may have only one of `box`, `per_rank`, and `split` or `flat`");
  }
  if (placement.resizable && placement.shape) refuse("cannot both be `resizable` and have a `shape`");
  if (placement.resizable && (tensor.role == Role::weight || tensor.role == Role::master))
    refuse("cannot be `resizable`, since it is a parameter. Give it its stored shape before track().");
  if (!checked_element_count(tensor.shape)) refuse("has the impossible shape " + format_shape(tensor.shape));

  Rule rule{.split = placement.split, .flat = placement.flat, .per_rank = placement.per_rank};
  rule.own_shape = placement.per_rank && placement.resizable;
  rule.chunks.assign(chunks.begin(), chunks.end());
  if (rule.split && *rule.split < 0) *rule.split += static_cast<int>(tensor.shape.size());
  if (const auto& box = placement.box) {
    rule.slice =
        Slice{box->offset, box->extent, box->begin, box->end.value_or(checked_element_count(box->extent).value_or(-1))};
  }
  if (!rule.fits(tensor.shape)) refuse("does not fit its shape " + format_shape(tensor.shape));

  if (mesh.tensor == 1) rule.split.reset();
  if (rule.flat && mesh.sharding == 1) {
    const Slice box = rule.box(tensor.shape, mesh, 0);
    if (rule.shard(box, mesh, 0) == box) rule.flat.reset();
  }
  if (rule.slice == Slice::whole(tensor.shape)) rule.slice.reset();
  return rule;
}

bool Rule::fits(const Shape& shape) const {
  if (split && (*split < 0 || *split >= static_cast<int>(shape.size()))) return false;
  if (flat) {
    // Small enough that no mesh makes the arithmetic overflow.
    constexpr int64_t kLargest = int64_t{1} << 42;
    if (flat->offset < 0 || flat->shard_size < 0 || flat->offset > kLargest || flat->shard_size > kLargest)
      return false;
    if (flat->shard_size == 0 && flat->offset != 0) return false;
  }
  if (slice && (split || flat || !slice->fits(shape))) return false;
  if (!chunks.empty() && (split || flat || slice || stacked || per_rank || !cuts_fit(chunks, shape))) return false;
  return !stacked || (!shape.empty() && !split && !flat && !slice);
}

int Rule::column_of(const Mesh& mesh, int rank) const {
  return split ? mesh.coordinates(rank).tensor : piece_of_rank(chunks, rank);
}

Slice Rule::box(const Shape& shape, const Mesh& mesh, int column) const {
  if (slice) return *slice;
  if (stacked) return row_of(shape, column);
  if (!split) return box_of_piece(chunks, shape, column);
  Slice box = Slice::whole(shape);
  const int64_t size = shape[*split] / mesh.tensor;
  const int64_t longer = shape[*split] % mesh.tensor;
  box.offset[*split] = (column * size) + std::min<int64_t>(column, longer);
  box.extent[*split] = size + (column < longer ? 1 : 0);
  box.end = element_count(box.extent);
  return box;
}

int64_t Rule::shard_size(const Slice& box, const Mesh& mesh) const {
  if (flat->shard_size > 0) return flat->shard_size;
  return std::max<int64_t>(1, (box.count() + mesh.sharding - 1) / mesh.sharding);
}

Slice Rule::shard(Slice box, const Mesh& mesh, int sharding_coordinate) const {
  if (!flat) return box;
  const int64_t size = shard_size(box, mesh);
  const int64_t start = (sharding_coordinate * size) - flat->offset;
  const int64_t count = box.count();
  box.begin = std::clamp<int64_t>(start, 0, count);
  box.end = std::clamp<int64_t>(start + size, 0, count);
  return box;
}

Slice Rule::slice_of(const Shape& shape, const Mesh& mesh, int rank) const {
  return shard(box(shape, mesh, column_of(mesh, rank)), mesh, mesh.coordinates(rank).sharding);
}

Slice row_of(const Shape& shape, int64_t row) {
  Slice slice = Slice::whole(shape);
  slice.offset[0] = row;
  slice.extent[0] = 1;
  slice.end = element_count(slice.extent);
  return slice;
}

}  // namespace cairn
