#include "tracking/ties.h"

#include <algorithm>
#include <map>

namespace cairn {
namespace {

/// Tensors without elements may all have the same address, which must not tie them.
bool has_address(const TensorView& tensor) {
  return tensor.storage != nullptr && std::ranges::count(tensor.shape, 0) == 0;
}

bool are_same_elements(const TensorView& a, const TensorView& b) {
  if (!has_address(a) || !has_address(b)) return a.id == b.id;
  return a.dtype == b.dtype && std::ranges::equal(a.shape, b.shape) && std::ranges::equal(a.strides, b.strides);
}

}  // namespace

std::vector<size_t> find_ties(std::span<const TensorView> tensors) {
  std::multimap<std::pair<const void*, int64_t>, size_t> untied_by_start;
  std::vector<size_t> firsts(tensors.size());
  for (size_t index = 0; index < tensors.size(); ++index) {
    const TensorView& tensor = tensors[index];
    const auto start =
        has_address(tensor) ? std::pair(tensor.storage, tensor.offset) : std::pair(tensor.id, int64_t{0});
    const auto [begin, end] = untied_by_start.equal_range(start);
    const auto same =
        std::find_if(begin, end, [&](const auto& other) { return are_same_elements(tensors[other.second], tensor); });
    firsts[index] = same != end ? same->second : index;
    if (same == end) untied_by_start.emplace_hint(end, start, index);
  }
  return firsts;
}

}  // namespace cairn
