#pragma once

#include <utility>

#include "cairn/error.h"
#include "engine/background_save.h"

namespace cairn {

/// Makes one stream's saves, one at a time. Its calls come from the training thread.
class StreamSaver {
 public:
  StreamSaver(SaveContext& context, const Stream& stream, std::unique_ptr<Plugin> plugin);
  StreamSaver(const StreamSaver&) = delete;
  StreamSaver& operator=(const StreamSaver&) = delete;
  ~StreamSaver();

  const Stream& stream() const { return stream_; }
  bool resumable() const { return plugin_->library().resumable(); }
  /// Whether it selects all that this rank tracks.
  bool covers_tracked() const;
  /// Whether its checkpoints hold all that training needs, on every rank. Known after prepare().
  bool complete() const { return complete_; }

  /// Checks `models` against what is tracked. Collective.
  void prepare();
  /// Captures the state and has a plan for it, so that what cannot be saved shows now. Collective.
  LocalState capture();
  /// Has the memory for the first snapshot made ready in the background, if that is still to come. Collective.
  void prepare_staging();

  const BaseChoice& base_choice() const { return plugin_->base_choice(); }
  /// Checks the base of a stream of deltas. Collective.
  void check_base();

  /// Waits for the save before, takes a snapshot, and leaves the rest to the background. If `lender` has just begun a
  /// save of the same bytes, this one uses its snapshot, and both must then be validated or rejected together.
  /// Collective.
  void begin(const SaveRequest& request, StreamSaver* lender = nullptr);
  /// Whether training may have to wait for more than the snapshot of a scheduled save. The same on every rank.
  bool may_hold_training() const {
    return stream_.mode == SaveMode::sync || stream_.staging_limit > 0 || streams_while_training_waits();
  }
  /// Whether its scheduled saves' snapshots are taken as those of `borrower` would be.
  bool can_lend_to(const StreamSaver& borrower) const;

  /// A snapshot is committed only after validate(), which returns once the tensors may change, and never after
  /// reject(). The saves begun before this one must have had one or the other. validate() is collective.
  bool awaits_validation() const { return save_ && !save_->judged; }
  /// Whether validate() must come before this step's call returns. The same on every rank.
  bool holds_training() const { return awaits_validation() && save_->order.snapshot->holds_training(); }
  bool validates_with_others() const {
    return awaits_validation() && save_->order.snapshot->reads_live() && context_.step_group.size() > 1;
  }
  bool validation_may_wait() const { return awaits_validation() && !save_->order.snapshot->can_finish_at_once(); }
  void validate();
  void reject(const Error& reason);

  bool in_flight() const;
  /// From the snapshot until the commit or the failure. For any thread.
  bool saving() const { return saving_; }
  /// The save cannot succeed, so wait_for_commit() will throw.
  bool failed() const;
  /// Waits for the save, if there is one, and throws its failure. It must not await validation.
  void wait_for_commit();
  /// The same, but the wait counts as time that training lost to this stream.
  void block_until_committed();

  /// The seconds that training has waited for this stream since the last call.
  double take_blocked() { return std::exchange(blocked_, 0); }

  /// The step of the last save that has succeeded or still may.
  std::optional<int64_t> saved_step() const { return saved_step_; }
  void forget_saved_step() { saved_step_.reset(); }
  /// Makes the next snapshot copy constant weights too.
  void forget_staged_weights() { staging_area_.leftovers = {}; }

 private:
  struct Save {
    SaveOrder order;
    std::unique_ptr<Snapshot> own_snapshot;           ///< null if it uses another stream's
    std::vector<std::shared_future<void>> borrowers;  ///< the saves that use this one's snapshot
    double asked = 0;                                 ///< when it was due
    double began = 0;                                 ///< when the save before it was done
    double blocked = 0;                               ///< final once the verdict is in
    std::promise<void> verdict;
    bool judged = false;
    bool rejected = false;
    bool committed = false;
    std::shared_future<void> done;
  };

  bool selects(const std::string& name) const;
  bool streams_while_training_waits() const { return plan_ && plan_->too_large_to_stage && stream_.staging_limit == 0; }
  std::vector<Attachment> attachments() const;
  LocalState capture_on_this_rank();
  bool is_planned(const LocalState& state) const;
  void update_plan(const LocalState& state);
  Snapshot::Terms terms_for(SaveMode mode) const;
  std::unique_ptr<Snapshot> set_up_snapshot(SaveMode mode, LocalState& state);
  void wait_for_last_save();
  Snapshot* borrow_snapshot(const StreamSaver& lender, LocalState& state);
  std::unique_ptr<Save> take_snapshot(const SaveRequest& request, const StreamSaver* lender);
  void in_background(Save& save);
  void record_commit(const Save& save, SaveStats saved);
  void raise_or_log(const SaveRequest& request, const Error& error) const;
  double count_blocked(double since);

  SaveContext& context_;
  const Stream& stream_;
  std::unique_ptr<Plugin> plugin_;
  bool complete_ = false;
  std::optional<Plan> plan_;
  StagingArea staging_area_;
  std::unique_ptr<Save> save_;
  int64_t saves_begun_ = 0;
  bool has_told_of_other_plan_ = false;
  std::optional<int64_t> saved_step_;
  double blocked_ = 0;
  std::atomic<bool> saving_ = false;
};

}  // namespace cairn
