// Where checkpoints stand in their run, for `ls` and `inspect`.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "output.h"
#include "repository/parts.h"
#include "repository/resolve.h"

namespace cairn::cli {

struct CheckpointStatus {
  std::string status;            ///< docs/commands.md has the words
  bool latest = false;           ///< its stream's folder stands for it
  bool best = false;             ///< its stream's link `best` points at it
  std::optional<HostPart> part;  ///< in a host's folder, unless its manifest is damaged

  Cell to_cell() const;
  nlohmann::json to_json() const;
};

/// One for each of `listed`, which is all that a run's or a stream's folder holds.
std::vector<CheckpointStatus> statuses_in(Store& store, const RunView& view, const std::vector<Listed>& listed);
/// The same in a host's folder. Where a checkpoint stands in its run cannot be told there, only how much of it is here.
std::vector<CheckpointStatus> statuses_on_host(Store& store, const HostSite& site, const std::vector<Listed>& listed);

}  // namespace cairn::cli
