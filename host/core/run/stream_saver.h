#pragma once

#include <future>

#include "base/clock.h"
#include "cairn/error.h"
#include "group/together.h"
#include "run/delta_base.h"
#include "save/snapshot.h"

namespace cairn {

/// Why and how a save is made.
struct Occasion {
  Progress progress;
  Metrics metrics;
  Values values;  ///< Cairn's own
  SaveMode mode = SaveMode::sync;
  bool scheduled = false;
};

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

  const BaseChoice& base_choice() const { return plugin_->base_choice(); }
  /// Checks the base of a stream of deltas. Collective.
  void check_base();

  /// Waits for the save before, takes a snapshot, and leaves the rest to the background. Collective.
  void begin(Occasion occasion);

  /// An overlapped snapshot is committed only after validate(), and never after reject().
  bool awaits_validation() const { return save_ && !save_->judged; }
  void validate();
  void reject(const Error& reason);

  bool in_flight() const;
  /// The save cannot succeed, so settle() will throw.
  bool failed() const;
  /// Waits for the save, if there is one, and throws its failure. It must not await validation.
  void settle();

  /// The step of the last save that has succeeded or still may.
  std::optional<int64_t> saved_step() const { return saved_step_; }
  void forget_saved_step() { saved_step_.reset(); }

 private:
  struct Save {
    Occasion occasion;
    Path staging;
    LocalState state;  ///< only its values, once the snapshot is taken
    std::vector<Attachment> attachments;
    std::optional<Snapshot> snapshot;
    DeltaBase delta;
    double began = 0;
    std::promise<void> verdict;
    std::future<void> awaited_verdict = verdict.get_future();
    bool judged = false;
    bool rejected = false;
    std::shared_future<void> done;
  };

  bool selects(const std::string& name) const;
  std::vector<Attachment> attachments() const;
  void write_and_commit(Save& save);
  Report write_together(Save& save);
  Report write(Save& save, bool with_values, const Cancelled& cancelled);
  void commit_reports(Save& save, const std::vector<std::string>& reports);

  SaveContext& context_;
  const Stream& stream_;
  std::unique_ptr<Plugin> plugin_;
  bool complete_ = false;
  std::optional<Plan> plan_;
  Pages staging_area_;
  std::unique_ptr<Save> save_;
  int64_t saves_begun_ = 0;
  std::optional<int64_t> saved_step_;
};

}  // namespace cairn
