#pragma once

#include <set>

#include "engine/committer.h"
#include "load/load.h"

namespace cairn {

/// Rank 0's choice of where a run starts, by `[resume]` and what the run folder holds.
class StartChoice {
 public:
  struct Attempt {
    Path path;
    LoadMode mode = LoadMode::train;
    bool named = false;  ///< by `resume.from`, now or earlier, so that there is no falling back from it
  };

  /// A run with no streams may have no folder. `non_resumable_streams` do not hold the complete state.
  StartChoice(FileSystem& store, const Config& config, RunFolder* folder, std::set<std::string> non_resumable_streams);

  /// What to load, or nothing to start afresh. Call it again once a damaged one has been set aside.
  /// Throws rather than start afresh where that would throw away a run's progress.
  std::optional<Attempt> next();

  /// Whether the run goes on along the folder's current branch.
  bool continues() const { return continues_; }

  /// Gives where the job begins, if it has a run folder. Throws if another run's checkpoints are in the way.
  std::optional<Committer::Outset> settle(const std::optional<Attempt>& attempt, const Loaded& loaded);

 private:
  bool is_named() const;
  bool is_in_a_stream(const Listed& one) const { return folder_->site().in_a_stream(one); }
  void read_record();
  Line line() const { return current_line(record_, listed_, folder_->site(), Among::complete); }
  bool names_one_of(const std::vector<Listed>& checkpoints) const;
  std::optional<Attempt> newest_resumable(const Line& line) const;
  [[noreturn]] void refuse_to_choose(const std::vector<Listed>& diverged) const;
  void refuse_to_start_over() const;
  void refuse_clash(int64_t start_step) const;
  void open_branch(const std::optional<Manifest>& loaded);
  Committer::Outset outset_after(const std::optional<Attempt>& attempt, const Loaded& loaded, int64_t step) const;
  std::string misplaced_manifest(const Listed& one) const;
  void set_aside_bad_manifests();
  Attempt named_attempt() const;
  Attempt seed_attempt() const;

  FileSystem& store_;
  const Config& config_;
  RunFolder* folder_;
  std::set<std::string> non_resumable_streams_;
  std::vector<Listed> listed_;
  RunRecord record_;
  Lineage seeded_;  ///< by `resume.from`, if that names a checkpoint
  bool continues_ = false;
  bool own_seed_ = false;  ///< the current branch began with this very `resume.from`
};

}  // namespace cairn
