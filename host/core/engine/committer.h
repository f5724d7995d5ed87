#pragma once

#include "repository/folder/folder_repository.h"

namespace cairn {

/// Adds one job's checkpoints to its run folder, and removes those that they supersede. On rank 0.
class Committer {
 public:
  Committer(FileSystem& store, const Config& config, RunFolder& folder);

  /// Where this job starts.
  struct Outset {
    RunRecord record;
    History history;
    std::optional<int64_t> resume_step;  ///< the step, unless no stream is one that a restart could go on from
    int64_t sequence = 0;                ///< that of the checkpoint that was loaded
    std::string resumed_from;
  };
  /// From here on, saves belong to this run and branch.
  void begin(Outset outset);
  /// The steps that the stream has in this job's history.
  std::set<int64_t> steps_of(const Stream& stream) const;

  struct LastFull {
    Path path;
    uint64_t deltas = 0;  ///< how many have been made of it
  };
  /// The newest full checkpoint that the stream has from before `step`.
  std::optional<LastFull> last_full(const Stream& stream, int64_t step) const;
  /// Keeps a checkpoint that this job will make deltas of from being pruned or replaced.
  void pin(const Path& base) { pinned_.insert(store_.resolve(base)); }

  struct Committed {
    Path path;
    std::vector<Path> pruned;
  };
  /// Names and commits a save, updates the links `latest` and `best`, and prunes.
  Committed commit_save(const Stream& stream, const Path& staging, Manifest& manifest, bool scheduled);

 private:
  bool is_followed(const Summary& checkpoint) const;
  /// The stream's sound checkpoints in this job's history that it committed itself, oldest first.
  std::vector<Summary> own_checkpoints(const Stream& stream) const;
  bool is_needed(const Listed& checkpoint, const std::vector<Listed>& others) const;
  std::string_view doubt_about(const Listed& checkpoint) const;
  void point_latest_at_start(const Stream& stream, const std::vector<Summary>& own, const std::vector<Listed>& listed);
  void point_best(const Stream& stream, const std::vector<Summary>& own);
  void note_if_caught_up(const Summary& committed);
  bool clear_name(const Path& path, const Manifest& manifest, bool scheduled);
  void prepare_to_replace(const Listed& old, const Manifest& manifest);
  void move_away(const Path& path, const std::string& suffix, std::string_view what);
  void prune(const Stream& stream, const Summary& newest, std::vector<Path>& pruned);
  bool prune_if_allowed(const Listed& checkpoint);

  FileSystem& store_;
  const Config& config_;
  RunFolder& folder_;
  Outset outset_;
  std::string job_;
  int64_t sequence_ = 0;
  std::optional<int64_t> resume_step_;
  bool has_exports_ahead_ = false;  ///< of the last complete checkpoint
  std::set<Path> pinned_;
};

}  // namespace cairn
