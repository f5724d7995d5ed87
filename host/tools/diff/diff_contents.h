// The part of a comparison that concerns what another program's checkpoint holds beside its weights.
#pragma once

#include <map>

#include "diff/diff.h"
#include "foreign/stored_optimizer.h"

namespace cairn {

/// One side of a comparison. Making it has the checkpoint present optimizer state as slots, where that has names.
class ComparedContents {
 public:
  explicit ComparedContents(Checkpoint& checkpoint);

  /// The optimizer that has this tensor by position, if one does.
  const StoredOptimizer* optimizer_by_position(const TensorInfo& tensor) const;
  bool has_optimizer_by_position() const { return !by_position_.empty(); }
  /// Whether an optimizer under the same key has its state by position here too.
  bool has_counterpart_of(const StoredOptimizer& optimizer) const;
  /// The keys of all that it holds beside its weights.
  const std::vector<std::string>& keys() const { return keys_; }

  /// Adds the plain values that differ, and names what cannot be compared. Tensors are left to the catalogs.
  friend void compare_values(const ComparedContents& first, const ComparedContents& second, Comparison& comparison);

 private:
  std::optional<Contents> contents_;
  std::vector<StoredOptimizer> optimizers_;
  std::vector<std::string> keys_;
  std::map<std::string, const StoredOptimizer*> by_position_;  ///< by a tensor's title
};

}  // namespace cairn
