#pragma once

#include "state/tracked.h"

namespace cairn {

/// What describing some objects has gathered, for a save or for a load.
struct Description {
  Mesh mesh;
  int rank = 0;
  const Stored* stored = nullptr;  ///< null for a save

  LocalState state;
  std::vector<std::string> problems;
  std::vector<std::function<void()>> restorers;  ///< to run, in order, once the tensors are filled
  std::vector<size_t> declined;                  ///< as in Restore

  bool weights_only() const { return stored != nullptr && stored->mode == LoadMode::weights; }
};

}  // namespace cairn
