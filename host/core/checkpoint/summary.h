// The part of a manifest that can be read without the rest. docs/formats.md has the fields.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "cairn/config.h"
#include "cairn/progress.h"

namespace cairn {

/// A run's history is a tree. It grows a branch each time it starts from a named checkpoint.
struct Lineage {
  /// The lineage follows an earlier branch up to this step.
  struct Fork {
    int64_t branch = 0;
    int64_t step = 0;
  };

  int64_t branch = 0;
  std::vector<Fork> forks;
  /// The `resume.from` that started this branch, if one did: absolute, and relative to the run folder.
  std::string seed;
  std::string seed_relative;
  LoadMode seed_mode = LoadMode::train;
};

/// The base that a delta needs.
struct Need {
  std::string hash;       ///< Summary::content, or weights_hash() for a folder that the user named
  std::string path;       ///< absolute
  std::string relative;   ///< to the folder that the delta is in
  uint64_t position = 0;  ///< 1 for a stream's first delta after a full checkpoint, and so on
};

/// What choosing and pruning checkpoints need to know.
struct Summary {
  std::string plugin;
  std::string plugin_version;
  std::string run;
  std::string stream;  ///< empty for a checkpoint that a command made
  std::string name;    ///< of the folder that it was committed as
  int64_t sequence = 0;
  std::string created;
  Progress progress;
  Metrics metrics;
  bool finite = true;      ///< no metric or trained weight is NaN or infinite
  bool resumable = false;  ///< has optimizer state and values
  bool complete = false;   ///< has them for all that was tracked
  Lineage lineage;
  std::string resumed_from;
  uint64_t bytes = 0;   ///< of all files but the manifest
  std::string content;  ///< a hash of those files
  std::optional<Need> base;
};

Json summary_to_json(const Summary& summary);
Summary summary_from_json(const Json& json);
Json lineage_to_json(const Lineage& lineage);
Lineage lineage_from_json(const Json& json);

}  // namespace cairn
