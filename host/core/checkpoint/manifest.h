// cairn.json: what a checkpoint holds. docs/formats.md has the fields.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "cairn/progress.h"
#include "state/catalog.h"
#include "state/local_state.h"
#include "storage/blocks.h"
#include "storage/storage.h"

namespace cairn {

inline constexpr int kFormatVersion = 1;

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

struct Manifest : Summary {
  std::shared_ptr<const Catalog> catalog;
  Values values;
  std::vector<FileRecord> files;
};

std::string content_hash(std::vector<FileRecord> files);

std::string encode_manifest(const Manifest& manifest);
/// Throws as read_manifest does. `path` is for messages.
Manifest decode_manifest(std::string_view text, const Path& path);

/// Both verify the whole file and throw Kind::damaged if it is missing or unsound. The first is quick.
Summary read_summary(Storage& storage, const Path& checkpoint);
Manifest read_manifest(Storage& storage, const Path& checkpoint);

/// Whether Cairn wrote the folder, whatever state it is in now.
bool is_checkpoint(Storage& storage, const Path& folder);

nlohmann::json summary_to_json(const Summary& summary);
nlohmann::json lineage_to_json(const Lineage& lineage);
Lineage lineage_from_json(const nlohmann::json& json);

/// What one rank tells rank 0 once its files are durable.
struct Report {
  std::vector<FileRecord> files;
  std::string result;  ///< the plugin's
  Values values;
  bool finite = true;
};

std::string encode_report(const Report& report);
Report decode_report(std::string_view text);

}  // namespace cairn
