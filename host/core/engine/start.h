#pragma once

#include "engine/local_lane.h"
#include "engine/start_search.h"
#include "load/load.h"

namespace cairn {

struct Started {
  Start start;
  Metrics metrics;
  Values values;
  bool resumed = false;  ///< in `train` mode
  std::vector<Attachment> attachments;
  bool is_local = false;  ///< it comes from the hosts' own disks
};

/// Loads what rank 0's `search` asks for, falling back past damaged checkpoints. `local` is null for a job with no
/// local streams. Collective.
Started start_run(const Loader& loader, Committer* committer, LocalLane* local, StartSearch* search);

}  // namespace cairn
