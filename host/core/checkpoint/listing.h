// What exists, as learnt from the manifests on disk.
#pragma once

#include <optional>

#include "checkpoint/manifest.h"

namespace cairn {

inline constexpr std::string_view kDamagedSuffix = "damaged";

struct Listed {
  Path path;
  std::optional<Summary> summary;  ///< nothing if the manifest is damaged
  std::string damage;              ///< what is wrong with the manifest

  /// A resume found it damaged, and renamed it.
  bool set_aside() const;
  bool sound() const { return summary && !set_aside(); }
  std::string stream() const { return path.parent_path().filename(); }
};

/// Whether a folder of this name is neither a stream nor a checkpoint.
bool is_hidden_name(const std::string& name);

/// The checkpoints directly in a folder, oldest first.
std::vector<Listed> list_stream(Storage& storage, const Path& folder);
/// Those in the folder and in its subfolders, oldest first.
std::vector<Listed> list_run(Storage& storage, const Path& folder);
/// Those of the run that a checkpoint is in, or else those beside it. It is among them.
std::vector<Listed> list_neighbours(Storage& storage, const Path& checkpoint);

/// The run folders of an experiment's trials, or of the experiments in a folder. None if `folder` is a run's own.
std::vector<Path> find_runs_below(Storage& storage, const Path& folder);

/// Whether a checkpoint of the same run lies on the way to where `lineage` is.
bool in_lineage(const Lineage& lineage, const Summary& checkpoint);

/// Which run a run folder belongs to, and which branch of it is the current one.
struct RunRecord {
  std::string id;
  Lineage lineage;
  /// Checkpoints, as STREAM/NAME, whose manifests were damaged before this branch began.
  std::vector<std::string> earlier_damage;
  /// The run's earlier branches, for their seeds.
  std::vector<Lineage> earlier;
  /// If this branch was seeded by one of the run's own checkpoints, which may since have been renamed.
  int64_t seed_sequence = 0;

  bool owns(const Summary& checkpoint) const { return checkpoint.run == id; }
  bool follows(const Summary& checkpoint) const { return owns(checkpoint) && in_lineage(lineage, checkpoint); }
};

/// Where the folder has no record, as when checkpoints were copied to it, the newest of `listed` tells.
std::optional<RunRecord> read_run_record(Storage& storage, const Path& run_folder, const std::vector<Listed>& listed);
void write_run_record(Storage& storage, const Path& run_folder, const RunRecord& record);
/// The record for a run folder or for one of its streams.
std::optional<RunRecord> find_run_record(Storage& storage, const Path& folder, const std::vector<Listed>& listed);

/// The folder that a user means by `path`, with links resolved: itself, or the newest checkpoint in it
/// if it is a stream's. Throws a usage error if there is nothing there.
Path resolve_checkpoint(Storage& storage, const Path& path);

}  // namespace cairn
