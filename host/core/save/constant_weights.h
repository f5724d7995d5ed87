#pragma once

#include "save/live_tensors.h"

namespace cairn {

/// The frozen weights that a staging area still holds from the last snapshot. If the user has promised that they do not
/// change, the next snapshot need not copy them.
class ConstantWeights {
 public:
  ConstantWeights() = default;
  /// Looks at the frozen weights among these tensors, which are about to be staged.
  ConstantWeights(const Plan& plan, const LiveTensors& tensors);

  /// Whether the tensor is frozen, and shows no sign of a change since `earlier`.
  bool is_as_in(const ConstantWeights& earlier, size_t local) const;
  /// A tensor that does show one, and so has broken the promise.
  std::optional<size_t> changed_since(const ConstantWeights& earlier) const;

 private:
  std::vector<std::optional<uint64_t>> fingerprints_;  ///< for each of the rank's declarations
};

}  // namespace cairn
