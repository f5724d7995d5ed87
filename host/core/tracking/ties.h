// Tensors are tied when they are the very same elements under two names, as an embedding and an output layer may be.
// Only the first name's data is stored.
#pragma once

#include <span>
#include <vector>

#include "tracking/tensor_handle.h"

namespace cairn {

/// For each tensor, the index of the first one that is the same elements, which is its own index if it is not tied.
/// Different views of one flat buffer are not tied, even if they overlap.
std::vector<size_t> find_ties(std::span<const TensorView> tensors);

}  // namespace cairn
