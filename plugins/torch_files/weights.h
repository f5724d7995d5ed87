// Chooses which of a checkpoint's tensors are the weights, and names them. docs/plugins.md has the rules.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "torch_files/saved.h"

namespace cairn::plugin::torch_files {

/// The model of every tensor that is no weight.
inline constexpr const char* kOtherModel = "checkpoint";

/// The positions of the members that lead to a value. One value may lie at several places.
using Place = std::vector<size_t>;

struct TensorName {
  std::string model;
  std::string name;

  auto operator<=>(const TensorName&) const = default;
};

/// Empty if there are none. Throws CAIRN_INVALID if the user must choose, and for a weight that cannot be read.
std::map<Place, TensorName> choose_weights(const Saved& saved);

}  // namespace cairn::plugin::torch_files
