// The geometry of copying part of a view to a dense destination.
#pragma once

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "cairn/slice.hpp"

namespace cairn::plugin::torch_files {

/// Offsets and strides count bytes.
struct StridedCopy {
  struct Axis {
    uint64_t extent;
    uint64_t from_stride;
    uint64_t to_stride;
  };

  uint64_t from = 0;
  char* to = nullptr;
  uint64_t run = 0;  ///< bytes that are contiguous on both sides, at each position of the axes
  std::vector<Axis> axes;

  /// Merges into `run` the axes that go on where it ends, and drops those with one position.
  void simplify();
  /// Bytes of the source from the first that is copied to the last.
  uint64_t span() const;
  /// Calls visit(from, to) for each run.
  void for_each_run(const std::function<void(uint64_t, char*)>& visit) const;
  /// Calls `visit` with parts that have at most that span, in the order of the source. The limit is a multiple of the
  /// element size.
  void cut(uint64_t most_span, const std::function<void(const StridedCopy&)>& visit) const;
  /// `source` has the bytes of the span.
  void copy_from(const char* source) const;
};

/// Cuts a slice into whole boxes, which follow each other in its data.
std::vector<Slice> boxes_of(const Slice& slice);

}  // namespace cairn::plugin::torch_files
