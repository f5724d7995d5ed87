#include "state/tiling.h"

#include "base/fail.h"
#include "base/text.h"
#include "cairn/tiling.hpp"

namespace cairn {

void check_tiling(const TensorInfo& tensor, const std::function<void(const VisitSlice&)>& for_each_slice) {
  const Slice whole = Slice::whole(tensor.shape);
  const SliceHasher hasher;
  uint64_t sum = 0;
  for_each_slice([&](const Slice& slice, uint32_t /*rank*/) { sum = SliceHasher::add(sum, hasher.of(slice)); });
  if (sum == hasher.of(whole)) return;

  const auto [gap, overlap] = locate_tiling_faults(whole, for_each_slice);
  if (gap) {
    fail(Kind::usage, "the slices of {} leave a gap: no rank holds element {} of {}. Check its placement and the mesh.",
         tensor.title(), *gap, format_shape(tensor.shape));
  }
  if (overlap) {
    fail(Kind::usage,
         "the slices of {} on ranks {} and {} overlap at element {}. Replicas must declare the same placement, "
         "and other slices must not overlap.",
         tensor.title(), overlap->first_owner, overlap->second_owner, overlap->element);
  }
  fail(Kind::usage, "the slices of {} overlap or leave a gap. Check its placement and the mesh.", tensor.title());
}

}  // namespace cairn
