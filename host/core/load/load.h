#pragma once

#include "cairn/error.h"
#include "checkpoint/checkpoint.h"
#include "group/group.h"
#include "load/replicas.h"
#include "state/tracked.h"

namespace cairn {

struct Loaded {
  std::optional<Manifest> manifest;     ///< nothing for another program's checkpoint
  Progress progress;                    ///< in `train` mode
  std::vector<Attachment> attachments;  ///< on rank 0, for the models that were loaded
  bool in_part = false;                 ///< on rank 0: not all of it fitted
};

/// What a load throws for a damaged checkpoint.
class DamageError : public Error {
 public:
  DamageError(const Error& error, std::vector<std::string> files)
      : Error(Kind::damaged, error.what()), files_(std::make_shared<std::vector<std::string>>(std::move(files))) {}

  /// On rank 0: the files that any rank could not read as they were written. There may be none.
  const std::vector<std::string>& files() const { return *files_; }

 private:
  std::shared_ptr<const std::vector<std::string>> files_;  ///< shared, since copying an exception must not throw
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
  RelaySettings relay{};

  Loader reading_from(Store& other) const { return {other, plugins, group, mesh, tracked, timeout, partial, relay}; }

  /// Into one model, or into everything. Every mismatch is listed in one error before any tensor is changed.
  /// Collective.
  Loaded load(const Path& path, LoadMode mode, const std::string& model = {}) const;
};

}  // namespace cairn
