#include "torch_files/strided_copy.h"

#include <algorithm>
#include <cstring>
#include <span>

namespace cairn::plugin::torch_files {
namespace {

using Axis = StridedCopy::Axis;

template <typename Visit>
void visit_positions(std::span<const Axis> axes, uint64_t from, char* to, const Visit& visit) {
  if (axes.empty()) return visit(from, to);
  const Axis axis = axes.front();
  for (uint64_t i = 0; i < axis.extent; ++i) {
    if (axes.size() == 1) {
      visit(from + (i * axis.from_stride), to + (i * axis.to_stride));
    } else {
      visit_positions(axes.subspan(1), from + (i * axis.from_stride), to + (i * axis.to_stride), visit);
    }
  }
}

/// With a constant size, the copy of an element is one instruction.
template <size_t kRun>
void copy_elements(std::span<const Axis> axes, const char* source, char* to) {
  visit_positions(axes, 0, to, [=](uint64_t from, char* place) { std::memcpy(place, source + from, kRun); });
}

/// Halves the longest axis until a tile fits the cache on both sides, which a transposition needs.
void copy_in_tiles(std::vector<Axis>& axes, uint64_t run, const char* source, char* to) {
  uint64_t count = 1;
  for (const Axis& axis : axes) count *= axis.extent;
  if (axes.size() > 1 && count > 1024) {
    Axis& longest = *std::ranges::max_element(axes, {}, &Axis::extent);
    const uint64_t extent = longest.extent;
    const uint64_t half = extent / 2;
    longest.extent = half;
    copy_in_tiles(axes, run, source, to);
    longest.extent = extent - half;
    copy_in_tiles(axes, run, source + (half * longest.from_stride), to + (half * longest.to_stride));
    longest.extent = extent;
    return;
  }
  if (run == 1) return copy_elements<1>(axes, source, to);
  if (run == 2) return copy_elements<2>(axes, source, to);
  if (run == 4) return copy_elements<4>(axes, source, to);
  visit_positions(axes, 0, to, [=](uint64_t from, char* place) { std::memcpy(place, source + from, run); });
}

/// `slice` has the extent 1 in the dimensions before `d`.
void add_boxes(const Slice& slice, size_t d, std::vector<Slice>& boxes) {
  const int64_t count = element_count(slice.extent);
  if (slice.count() == count) return boxes.push_back(slice);
  const int64_t row = count / slice.extent[d];
  for (int64_t begin = slice.begin; begin < slice.end;) {
    const int64_t first = begin / row;
    const int64_t rows = begin % row == 0 ? std::max<int64_t>((slice.end - begin) / row, 1) : 1;
    const int64_t end = std::min(slice.end, (first + rows) * row);
    Slice part{slice.offset, slice.extent, begin - (first * row), end - (first * row)};
    part.offset[d] += first;
    part.extent[d] = rows;
    add_boxes(part, d + 1, boxes);
    begin = end;
  }
}

}  // namespace

void StridedCopy::simplify() {
  std::erase_if(axes, [](const Axis& axis) { return axis.extent == 1; });
  for (; !axes.empty() && axes.back().from_stride == run && axes.back().to_stride == run; axes.pop_back()) {
    run *= axes.back().extent;
  }
}

uint64_t StridedCopy::span() const {
  uint64_t bytes = run;
  for (const Axis& axis : axes) bytes += (axis.extent - 1) * axis.from_stride;
  return bytes;
}

void StridedCopy::for_each_run(const std::function<void(uint64_t, char*)>& visit) const {
  visit_positions(axes, from, to, visit);
}

void StridedCopy::cut(uint64_t most_span, const std::function<void(const StridedCopy&)>& visit) const {
  if (span() <= most_span) return visit(*this);
  if (span() == run) {
    for (uint64_t done = 0; done < run; done += most_span) {
      visit({from + done, to + done, std::min(most_span, run - done), axes});
    }
    return;
  }
  const auto step = [](const Axis& axis) { return axis.extent > 1 ? axis.from_stride : 0; };
  const auto outermost = static_cast<size_t>(std::ranges::max_element(axes, {}, step) - axes.begin());
  const uint64_t half = axes[outermost].extent / 2;
  StridedCopy first = *this;
  StridedCopy second = *this;
  first.axes[outermost].extent = half;
  second.axes[outermost].extent -= half;
  second.from += half * axes[outermost].from_stride;
  second.to += half * axes[outermost].to_stride;
  first.cut(most_span, visit);
  second.cut(most_span, visit);
}

void StridedCopy::copy_from(const char* source) const {
  std::vector<Axis> tile = axes;
  copy_in_tiles(tile, run, source, to);
}

std::vector<Slice> boxes_of(const Slice& slice) {
  std::vector<Slice> boxes;
  if (slice.count() > 0) add_boxes(slice, 0, boxes);
  return boxes;
}

}  // namespace cairn::plugin::torch_files
