// Slices and their overlaps, for C++ plugins and the host alike.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "cairn/plugin.h"

namespace cairn {

using Shape = std::vector<int64_t>;

/// The shape must be valid: see checked_element_count.
inline int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

/// Nothing for a shape with a negative dimension, or so large that a size in bytes could overflow.
inline std::optional<int64_t> checked_element_count(const Shape& shape) {
  constexpr int64_t kLimit = int64_t{1} << 56;
  int64_t bound = 1;
  for (const int64_t extent : shape) {
    if (extent < 0 || extent > kLimit / bound) return std::nullopt;
    bound *= std::max<int64_t>(extent, 1);
  }
  return element_count(shape);
}

/// A box in a tensor, then the elements [begin, end) of that box in row-major order.
struct Slice {
  Shape offset;
  Shape extent;
  int64_t begin = 0;
  int64_t end = 0;

  static Slice whole(const Shape& shape) { return {Shape(shape.size(), 0), shape, 0, element_count(shape)}; }

  static Slice from_abi(const cairn_slice& slice, size_t dimensions) {
    return {Shape(slice.offset, slice.offset + dimensions), Shape(slice.extent, slice.extent + dimensions), slice.begin,
            slice.end};
  }

  /// Points into this slice.
  cairn_slice abi() const { return {offset.data(), extent.data(), begin, end}; }

  int64_t count() const { return end - begin; }

  /// Whether this is a slice of a tensor with that (valid) shape. Safe on any values.
  bool fits(const Shape& shape) const {
    if (offset.size() != shape.size() || extent.size() != shape.size()) return false;
    for (size_t d = 0; d < shape.size(); ++d) {
      if (offset[d] < 0 || extent[d] < 0 || extent[d] > shape[d] - offset[d]) return false;
    }
    return 0 <= begin && begin <= end && end <= element_count(extent);
  }

  bool operator==(const Slice&) const = default;
};

using Run = cairn_run;

namespace detail {

/// Walks the box that two slices' boxes share, leaving out what lies beyond either flat range.
template <typename Visit>
class SharedRuns {
 public:
  SharedRuns(const Slice& first, const Slice& second, Visit& visit)
      : first_(first), second_(second), visit_(visit), cut_(first.extent.size()) {
    // Trailing dimensions that both boxes span alike are contiguous in both.
    while (cut_ > 0 && first.offset[cut_ - 1] == second.offset[cut_ - 1] &&
           first.extent[cut_ - 1] == second.extent[cut_ - 1]) {
      --cut_;
    }
  }

  void walk() {
    const Span first{0, element_count(first_.extent)};
    const Span second{0, element_count(second_.extent)};
    if (cut_ == 0) return emit(0, 0, first.length);
    descend(0, first, second);
  }

 private:
  /// The flat positions of a box that have all indices before some dimension fixed.
  struct Span {
    int64_t start;
    int64_t length;
  };

  /// Narrows [low, high) to the indices along `d` at which `slice` has elements; gives the stride.
  static int64_t narrow(const Slice& slice, size_t d, Span span, int64_t& low, int64_t& high) {
    const int64_t stride = span.length / slice.extent[d];
    const int64_t from = std::clamp<int64_t>(slice.begin - span.start, 0, span.length);
    const int64_t to = std::clamp<int64_t>(slice.end - span.start, 0, span.length);
    low = std::max(low, slice.offset[d] + (from / stride));
    high = std::min(high, slice.offset[d] + ((to + stride - 1) / stride));
    return stride;
  }

  void descend(size_t d, Span first, Span second) {
    int64_t low = 0;
    int64_t high = INT64_MAX;
    const int64_t first_stride = narrow(first_, d, first, low, high);
    const int64_t second_stride = narrow(second_, d, second, low, high);
    for (int64_t index = low; index < high; ++index) {
      const int64_t in_first = first.start + ((index - first_.offset[d]) * first_stride);
      const int64_t in_second = second.start + ((index - second_.offset[d]) * second_stride);
      if (d + 1 == cut_) return emit(in_first, in_second, (high - low) * first_stride);
      descend(d + 1, {in_first, first_stride}, {in_second, second_stride});
    }
  }

  void emit(int64_t in_first, int64_t in_second, int64_t length) {
    const int64_t skip = std::max({int64_t{0}, first_.begin - in_first, second_.begin - in_second});
    const int64_t stop = std::min({length, first_.end - in_first, second_.end - in_second});
    if (skip >= stop) return;
    visit_(Run{in_first + skip - first_.begin, in_second + skip - second_.begin, stop - skip});
  }

  const Slice& first_;
  const Slice& second_;
  Visit& visit_;
  size_t cut_;
};

}  // namespace detail

/// Calls visit(Run) for each run of elements that two slices of one tensor share, in order.
template <typename Visit>
void for_each_shared_run(const Slice& first, const Slice& second, Visit visit) {
  if (first.count() == 0 || second.count() == 0) return;
  detail::SharedRuns<Visit>(first, second, visit).walk();
}

}  // namespace cairn
