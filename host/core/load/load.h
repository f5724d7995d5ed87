#pragma once

#include "checkpoint/checkpoint.h"
#include "group/group.h"
#include "state/tracked.h"

namespace cairn {

struct Loaded {
  std::optional<Manifest> manifest;     ///< nothing for a folder from elsewhere
  std::vector<Attachment> attachments;  ///< on rank 0, for the models that were loaded
  bool in_part = false;                 ///< on rank 0: not all of it fitted
};

/// Fills what the ranks track from a checkpoint.
struct Loader {
  Store& store;
  PluginPath& plugins;
  Group& group;
  Mesh mesh;
  Tracked& tracked;
  double timeout = 0;
  bool partial = false;

  /// Into one model, or into everything. Every mismatch is listed in one error before any tensor is changed.
  /// Collective.
  Loaded load(const Path& path, LoadMode mode, const std::string& model = {}) const;
};

}  // namespace cairn
