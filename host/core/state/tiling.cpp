#include "state/tiling.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/text.h"
#include "cairn/limits.hpp"

namespace cairn {
namespace {

// Each element has a pseudo-random weight, the product of a factor for each of its indices. The factors of a
// range of indices telescope, so a box is weighed at once. Slices that tile a tensor weigh what it does, and
// any others do so only by a chance of about one in 2^55. All of this is modulo a prime.
constexpr uint64_t kPrime = (uint64_t{1} << 61) - 1;

uint64_t times(uint64_t a, uint64_t b) { return static_cast<uint64_t>(__uint128_t{a} * b % kPrime); }
uint64_t minus(uint64_t a, uint64_t b) { return (a + kPrime - b) % kPrime; }

uint64_t weight_of_indices(size_t dimension, int64_t first, int64_t count) {
  const auto before = [&](int64_t index) {
    const std::array<int64_t, 2> place{static_cast<int64_t>(dimension), index};
    return checksum(place.data(), sizeof place) % kPrime;
  };
  return minus(before(first + count), before(first));
}

/// Of the first `count` elements of a slice's box, which is not empty.
uint64_t weight_of_first(const Slice& slice, int64_t count) {
  // Over the dimensions so far, from the last: all of the box, and what comes before the element at `count`.
  uint64_t all = 1;
  uint64_t before = 0;
  for (size_t d = slice.extent.size(); d-- > 0;) {
    const int64_t index = count % slice.extent[d];
    count /= slice.extent[d];
    before = (times(weight_of_indices(d, slice.offset[d], index), all) +
              times(weight_of_indices(d, slice.offset[d] + index, 1), before)) %
             kPrime;
    all = times(weight_of_indices(d, slice.offset[d], slice.extent[d]), all);
  }
  return count > 0 ? all : before;
}

uint64_t weight_of(const Slice& slice) {
  if (slice.count() == 0) return 0;
  return minus(weight_of_first(slice, slice.end), slice.begin == 0 ? 0 : weight_of_first(slice, slice.begin));
}

[[noreturn]] void explain_bad_tiling(const TensorInfo& tensor,
                                     const std::function<void(const VisitSlice&)>& for_each_slice) {
  const Slice whole = Slice::whole(tensor.shape);
  std::vector<std::tuple<int64_t, int64_t, uint32_t>> runs;
  for_each_slice([&](const Slice& slice, uint32_t rank) {
    for_each_shared_run(whole, slice, [&](const Run& run) {
      if (runs.size() == kMaxEntries) {
        fail(Kind::usage, "the slices of {} overlap or leave a gap. Check its placement and the mesh.", tensor.title());
      }
      runs.emplace_back(run.first, run.first + run.count, rank);
    });
  });
  std::ranges::sort(runs);
  int64_t covered = 0;
  uint32_t previous = 0;
  for (const auto& [begin, end, rank] : runs) {
    if (begin > covered) break;
    if (begin < covered) {
      fail(Kind::usage,
           "the slices of {} on ranks {} and {} overlap at element {}. Replicas must declare the same placement, "
           "and other slices must not overlap.",
           tensor.title(), previous, rank, begin);
    }
    covered = end;
    previous = rank;
  }
  fail(Kind::usage, "the slices of {} leave a gap: no rank holds element {} of {}. Check its placement and the mesh.",
       tensor.title(), covered, format_shape(tensor.shape));
}

}  // namespace

void check_tiling(const TensorInfo& tensor, const std::function<void(const VisitSlice&)>& for_each_slice) {
  uint64_t missing = weight_of(Slice::whole(tensor.shape));
  for_each_slice([&](const Slice& slice, uint32_t /*rank*/) { missing = minus(missing, weight_of(slice)); });
  if (missing != 0) explain_bad_tiling(tensor, for_each_slice);
}

}  // namespace cairn
