// What a training loop and a Checkpointer tell each other.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace cairn {

using Metrics = std::map<std::string, double>;

/// How much has been finished.
struct Progress {
  int64_t step = 0;
  int64_t epoch = 0;
  int64_t epoch_step = 0;  ///< steps since the last epoch ended
  int64_t episode = 0;

  bool operator==(const Progress&) const = default;
};

/// Where a run starts.
struct Start : Progress {
  std::filesystem::path checkpoint{};  ///< what was loaded; empty if nothing was
  bool finished = false;               ///< this run had ended with Step::finished: skip the loop and call finish()
};

/// A step that has just ended. Where ranks differ, rank 0's counts, but any rank can stop or finish the run.
struct Step {
  bool ends_epoch = false;
  bool ends_episode = false;
  Metrics metrics{};  ///< recorded in this step's checkpoints, for `keep.best`
  bool stop = false;  ///< stop here, with a checkpoint to resume from
  /// Training is complete, as by early stopping. It stops the loop too, but finish() then writes the exports.
  bool finished = false;
};

/// The same on every rank.
struct StepResult {
  bool stop = false;  ///< the resumable streams are committed: leave the loop and call finish()
  int signal = 0;     ///< the signal that asked for the stop, if one did
};

/// A checkpoint that has been committed, and what it cost. The times are rank 0's.
struct SaveStats {
  std::string stream{};
  int64_t step = 0;
  std::filesystem::path path{};
  uint64_t bytes = 0;
  double blocked_seconds = 0;  ///< how long training waited, for the save before too
  double commit_seconds = 0;   ///< from the start of the snapshot to the commit
  /// The checkpoints that `keep` let go after this commit.
  std::vector<std::filesystem::path> pruned{};

  double bytes_per_second() const { return commit_seconds > 0 ? static_cast<double>(bytes) / commit_seconds : 0; }
};

/// The exit status for a run that a signal stopped and that should be started again (EX_TEMPFAIL).
inline constexpr int kExitPreempted = 75;

}  // namespace cairn
