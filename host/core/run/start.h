// The collective steps that open a run.
#pragma once

#include "load/load.h"
#include "run/start_choice.h"

namespace cairn {

/// Throws unless every rank sees in `folder` what rank 0 puts there. `token` is the same on all.
void check_shared_folder(Group& group, Storage& storage, const Path& folder, const std::string& token, double patience);

struct Started {
  Start start;
  Metrics metrics;
  Values values;
  bool resumed = false;  ///< in `train` mode
  std::vector<Attachment> attachments;
};

/// Loads what rank 0's `choice` asks for, falling back past damaged checkpoints.
Started start_run(const Loader& loader, RunFolder* folder, StartChoice* choice);

}  // namespace cairn
