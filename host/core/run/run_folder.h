#pragma once

#include <set>

#include "cairn/config.h"
#include "checkpoint/listing.h"
#include "run/folder_lock.h"

namespace cairn {

/// The run folder, held by rank 0 of the one job that may change it.
class RunFolder {
 public:
  /// Creates and locks it, and finishes or clears away what a crash left.
  RunFolder(Storage& storage, const Config& config, Path path, double lock_patience);

  const Path& path() const { return path_; }
  std::vector<Listed> list() const { return list_run(storage_, path_); }
  /// Renames a damaged checkpoint, loudly.
  void set_aside_damaged(const Path& checkpoint, const std::string& damage);

  /// From here on, saves belong to this run and branch. `step` is where they start from.
  void begin(RunRecord record, int64_t step, std::string resumed_from);
  /// The steps that the stream has in the current lineage.
  std::set<int64_t> steps_of(const Stream& stream) const;

  struct LastFull {
    Path path;
    uint64_t deltas = 0;  ///< how many have been made of it
  };
  /// The newest full checkpoint that the stream has from before `step`.
  std::optional<LastFull> last_full(const Stream& stream, int64_t step) const;
  /// Keeps a checkpoint that this job will make deltas of from being pruned or replaced.
  void pin(const Path& base) { pinned_.insert(storage_.resolve(base)); }

  struct Committed {
    Path path;
    std::vector<Path> pruned;
  };
  /// Names and commits a save, updates the links `latest` and `best`, and prunes.
  Committed commit_save(const Stream& stream, const Path& staging, Manifest& manifest, bool scheduled);

 private:
  /// The stream's sound checkpoints in the current lineage that it committed itself, oldest first.
  std::vector<Summary> own_checkpoints(const Stream& stream) const;
  bool is_needed(const Listed& checkpoint, const std::vector<Listed>& others) const;
  Path make_room(const Stream& stream, const Manifest& manifest, bool scheduled);
  void point_best(const Stream& stream, const std::vector<Summary>& own);
  void prune(const Stream& stream, const Summary& newest, std::vector<Path>& pruned);

  Storage& storage_;
  const Config& config_;
  Path path_;
  std::optional<FolderLock> lock_;
  RunRecord record_;
  int64_t start_step_ = 0;
  int64_t start_sequence_ = 0;
  std::string resumed_from_;
  int64_t sequence_ = 0;
  std::set<Path> pinned_;
};

}  // namespace cairn
