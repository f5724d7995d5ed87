// cairn-run.json: which run a folder belongs to, and which branch of it is the current one.
#pragma once

#include <optional>

#include "manifest/summary.h"
#include "store/store.h"

namespace cairn {

inline constexpr std::string_view kRunRecordName = "cairn-run.json";

struct RunRecord {
  std::string id;
  Lineage lineage;
  /// Checkpoints, as STREAM/NAME, whose manifests were damaged before this branch began.
  std::vector<std::string> earlier_damage;
  /// The run's earlier branches, for their origins.
  std::vector<Lineage> earlier;
  /// If this branch began from one of the run's own checkpoints, which may since have been renamed.
  int64_t origin_sequence = 0;
  std::string origin_job;
  History history;  ///< as it was when this branch began
  FolderId folder;  ///< where the run last started, so that a copy knows its original
  /// Exports that a complete checkpoint has come after. If a later job starts behind one, no crash is the cause.
  JobSteps caught_up;
  /// Once the run has had a local stream, this rises with every job. policy/local_line.h says why.
  int64_t job_number = 0;
  std::map<std::string, std::string> local_dirs;  ///< the last job's, by stream, with only {host} left to fill in
  bool is_guessed = false;                        ///< it was not stored, but made up from the checkpoints

  bool owns(const Summary& checkpoint) const { return checkpoint.run == id; }
};

/// Nothing if the folder has none.
std::optional<RunRecord> read_run_record(Store& store, const Path& run_folder);
std::string encode_run_record(const RunRecord& record);

}  // namespace cairn
