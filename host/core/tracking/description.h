// This folder turns what a user tracks into the state that is saved or loaded, for every front end.
//
// Saves and loads describe the tracked objects. A front end (host/torch or host/python) knows its framework's modules,
// optimizers and so on, and names their tensors and values to an ObjectDescriber. So a new kind of tracked state is
// added there. What does not depend on the framework is decided here.
#pragma once

#include "state/tracked.h"

namespace cairn {

/// What describing some objects has gathered, for a save or for a load.
struct Description {
  Mesh mesh;
  int rank = 0;
  std::shared_ptr<const Stored> stored;  ///< null for a save. It lasts until the restorers have run.

  LocalState state;
  std::vector<std::string> problems;
  std::vector<std::function<void()>> restorers;  ///< run in order, once the tensors have been filled
  std::vector<size_t> declined;                  ///< see Restore::declined
  /// Gathered only if it is set, since a save has no use for them. The last is the one that is being described.
  std::optional<std::vector<TrackedOptimizer>> optimizers;

  /// Null if they are not gathered.
  TrackedOptimizer* optimizer() { return optimizers && !optimizers->empty() ? &optimizers->back() : nullptr; }
  bool loading() const { return stored != nullptr; }
  bool weights_only() const { return loading() && stored->mode == LoadMode::weights; }
};

}  // namespace cairn
