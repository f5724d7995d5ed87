// Checks that the ranks' placements of a tensor hold each element exactly once. cairn/tiling.hpp has the method.
#pragma once

#include <functional>

#include "state/declaration.h"

namespace cairn {

using VisitSlice = std::function<void(const Slice& slice, uint32_t rank)>;

/// Throws a usage error that says where the slices overlap or leave a gap. It may call `for_each_slice` twice.
void check_tiling(const TensorInfo& tensor, const std::function<void(const VisitSlice&)>& for_each_slice);

}  // namespace cairn
