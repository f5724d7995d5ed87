// The part of a manifest that can be read without the rest. docs/formats.md has the fields.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/path.h"
#include "cairn/config.h"
#include "cairn/progress.h"
#include "manifest/history.h"

namespace cairn {

/// Tells a folder from its copies, even from one that has taken its path. A move within a filesystem keeps it.
struct FolderId {
  std::string path;  ///< with links resolved; empty if the folder is not known
  uint64_t inode = 0;

  bool is(const FolderId& other) const {
    return inode != 0 ? inode == other.inode : !path.empty() && path == other.path;
  }
  /// Some network filesystems number their inodes anew at each mount.
  bool is_or_has_path_of(const FolderId& other) const { return is(other) || path == other.path; }
};

/// A run's history is a tree. It grows a branch each time it starts from a named checkpoint, the
/// branch's origin. In stored records, an origin is called a "seed".
struct Lineage {
  /// The lineage follows an earlier branch up to this step.
  struct Fork {
    int64_t branch = 0;
    int64_t step = 0;
  };

  int64_t branch = 0;
  std::vector<Fork> forks;
  /// The `resume.from` that started this branch, if one did: absolute, and relative to the run folder.
  std::string origin;
  std::string origin_relative;
  LoadMode origin_mode = LoadMode::train;
  std::string id;  ///< unlike `branch`, it differs between copies of a run that are each rolled back
};

/// What stands in for the id of a branch that 1.0 opened, and for the id of each job that 1.0 ran on it.
std::string numbered_id(const std::string& run, int64_t branch);
/// As much of a branch's history as 1.0 recorded.
History history_from_forks(const Lineage& lineage, const std::string& run);

/// How a hash of a base's weights begins, as opposed to a hash of its files.
inline constexpr std::string_view kWeightsHashPrefix = "weights:";

/// The base that a delta needs.
struct BaseReference {
  std::string hash;       ///< Summary::content, or weights_hash() for a folder that the user named
  std::string path;       ///< absolute
  std::string relative;   ///< to the folder that the delta is in; empty if only one of the two is a URL
  uint64_t position = 0;  ///< 1 for a stream's first delta after a full checkpoint, and so on

  /// Where the base is, if it has moved along with the delta, or else empty. `delta` has its links resolved.
  Path place_beside(const Path& delta) const { return follow_relative(delta.parent_path(), relative); }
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
  std::optional<BaseReference> base;
  /// If the weights were cast after the metrics were measured, the dtype that they had then.
  std::string metrics_dtype;
  std::set<std::string> edited;  ///< the side files that `verify --accept` has recorded anew
  std::string job;               ///< the id of the job that saved it
  History history;               ///< that job's, when it started
  FolderId folder;               ///< that job's run folder
  /// The step that a crash right after this commit would have gone back to. Nothing if the job was not resumable.
  std::optional<int64_t> resume_step;
  /// The stream's `models`, where empty means all. Nothing if that is not known.
  std::optional<std::vector<std::string>> models;

  std::string job_and_step() const { return job + "@" + std::to_string(progress.step); }
  /// False for what 1.0 saved, and for a conversion of a model from elsewhere.
  bool has_history() const { return !folder.path.empty(); }
};

/// Whether the two were read from the same commit's manifest.
bool is_same_commit(const Summary& a, const Summary& b);

Json summary_to_json(const Summary& summary);
Summary summary_from_json(const Json& json);
Json lineage_to_json(const Lineage& lineage);
Lineage lineage_from_json(const Json& json, const std::string& run);
Json folder_to_json(const FolderId& folder);
FolderId folder_from_json(const Json& json);

}  // namespace cairn
