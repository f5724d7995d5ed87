// When a stream saves.
#pragma once

#include <algorithm>

#include "cairn/config.h"
#include "cairn/progress.h"
#include "state/local_state.h"

namespace cairn {

/// The counters after one more step.
Progress after_step(Progress progress, bool ends_epoch, bool ends_episode);

/// Whether finish() saves a stream. `has_step`: the run has just resumed, and the stream has that step already.
/// `was_cut_short`: the run was stopped before its end, so it will go on, and an export can wait.
constexpr bool saves_at_finish(bool is_resumable, bool has_step, bool was_cut_short) {
  return !has_step && (is_resumable || !was_cut_short);
}

/// One step, as a stream's schedule sees it.
struct Tick {
  Progress progress;  ///< with this step counted
  bool ends_epoch = false;
  bool ends_episode = false;
  double seconds = 0;   ///< since the step before ended
  double blocked = 0;   ///< how much of that training spent waiting for this stream
  bool saving = false;  ///< the stream's last save is still in flight
};

/// Decides when a stream saves. A pure function of the ticks so far.
class Trigger {
 public:
  explicit Trigger(const Every& every) : every_(every) {}

  /// Takes each step once, and says whether any condition fires at it.
  bool due(const Tick& tick);
  /// The stream has begun a save after the last tick, for whatever reason.
  void saved();

  /// Stores what the clocks have measured. The conditions that count steps need only the progress.
  void store(Values& values, const std::string& prefix) const;
  void restore(const Values& values, const std::string& prefix);

 private:
  bool time_due(const Tick& tick);
  bool overhead_due(const Tick& tick);
  double cost() const { return std::max(blocked_, slowdown_); }

  Every every_;
  double elapsed_ = 0;  ///< towards `every.seconds`
  double since_save_ = 0;
  double blocked_ = 0;      ///< by the last save
  double slowdown_ = 0;     ///< of the steps that the last save overlapped, blocking included
  double last_cost_ = 0;    ///< of the save before that
  double usual_step_ = 0;   ///< with no save in flight
  bool disturbed_ = false;  ///< a save was in flight when the next step began
};

}  // namespace cairn
