#pragma once

#include <functional>

#include "state/local_state.h"
#include "state/lookup.h"

namespace cairn {

/// What a checkpoint offers one rank. In `weights` mode there are no values.
struct Stored {
  LoadMode mode;
  const Lookup& tensors;
  const Values& values;
  const Values& rank_values;  ///< the first rank's, if this one is new
  bool new_rank = false;
  int64_t step = 0;
};

/// A load that has been prepared, and has changed nothing yet.
struct Restore {
  std::vector<LocalTensor> tensors;   ///< to be filled
  std::vector<std::string> problems;  ///< a line for each value that cannot be restored
  std::function<void()> apply;        ///< restores the values, once the tensors are filled
  std::vector<size_t> declined;       ///< stored tensors that this rank tracks, but had no copy of
};

/// All that a rank checkpoints.
class Tracked {
 public:
  virtual ~Tracked() = default;

  /// Of models and other objects.
  virtual std::vector<std::string> names() const = 0;
  /// Of modules alone.
  virtual std::vector<std::string> models() const = 0;
  virtual std::vector<Attachment> attachments() const = 0;
  /// Of the objects named, or of all if none is.
  virtual LocalState capture(const std::vector<std::string>& names) = 0;
  virtual Restore prepare(const std::vector<std::string>& names, const Stored& stored) = 0;
};

}  // namespace cairn
