// The states that the suite has a plugin save.
#pragma once

#include <memory>
#include <vector>

#include "state/catalog.h"

namespace cairn {

std::vector<TensorInfo> plain_tensors();
std::vector<TensorInfo> odd_tensors();
/// Weights whose names differ only at the end, in a model with the longest name. Their slots' keys have `key_size`
/// bytes.
std::vector<TensorInfo> tensors_with_long_names(size_t key_size);

/// Places weights as a job on that mesh would: stages take turns, matrices are split, and Adam's state is sharded.
std::shared_ptr<const Catalog> place_on_mesh(const std::vector<TensorInfo>& weights, const Mesh& mesh);

}  // namespace cairn
