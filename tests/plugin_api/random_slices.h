#pragma once

#include <cstdint>
#include <random>

#include "cairn/slice.hpp"

namespace cairn::test {

/// From `low` to `high`, both included.
inline int64_t random_between(std::mt19937& random, int64_t low, int64_t high) {
  return low + static_cast<int64_t>(random() % static_cast<uint64_t>(high - low + 1));
}

/// Up to four dimensions; now and then a scalar, or empty.
inline Shape random_shape(std::mt19937& random) {
  Shape shape(static_cast<size_t>(random_between(random, 0, 4)));
  for (int64_t& extent : shape) extent = random() % 25 == 0 ? 0 : random_between(random, 1, 5);
  return shape;
}

/// Often spans whole dimensions or its whole box, as those are the cases that code treats apart.
inline Slice random_slice(std::mt19937& random, const Shape& shape) {
  Slice slice = Slice::whole(shape);
  for (size_t d = 0; d < shape.size(); ++d) {
    if (shape[d] == 0 || random() % 2 == 0) continue;
    slice.offset[d] = random_between(random, 0, shape[d] - 1);
    slice.extent[d] = random_between(random, 1, shape[d] - slice.offset[d]);
  }
  slice.end = element_count(slice.extent);
  if (random() % 2 == 0) {
    slice.begin = random_between(random, 0, slice.end);
    slice.end = random_between(random, slice.begin, slice.end);
  }
  return slice;
}

}  // namespace cairn::test
