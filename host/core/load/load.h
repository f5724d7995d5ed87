#pragma once

#include "checkpoint/checkpoint.h"
#include "group/group.h"
#include "state/tracked.h"

namespace cairn {

/// Fills what the ranks track from a checkpoint.
struct Loader {
  Storage& storage;
  PluginPath& plugins;
  Group& group;
  Mesh mesh;
  Tracked& tracked;
  double timeout = 0;
  bool partial = false;

  /// Into one model, or into everything. Gives the manifest, if the folder has one. Every mismatch is
  /// listed in one error before any tensor is changed. Collective.
  std::optional<Manifest> load(const Path& path, LoadMode mode, const std::string& model = {}) const;
};

}  // namespace cairn
