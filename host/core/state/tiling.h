// Whether slices cover a tensor exactly, in a time that does not depend on the size that it claims.
#pragma once

#include <functional>

#include "state/declaration.h"

namespace cairn {

using VisitSlice = std::function<void(const Slice& slice, uint32_t rank)>;

/// Throws a usage error that says where the slices overlap or leave a gap. It may ask for them twice.
void check_tiling(const TensorInfo& tensor, const std::function<void(const VisitSlice&)>& for_each_slice);

}  // namespace cairn
