#pragma once

#include <future>
#include <list>

#include "save/live_reader.h"
#include "save/paced_copies.h"
#include "save/staging.h"

namespace cairn {

/// The bytes of a rank's items as they were at one step. They are staged, as far as the mode and the limit
/// allow, and otherwise read live from the tensors.
class Snapshot final : public ItemSource {
 public:
  struct Terms {
    SaveMode mode = SaveMode::sync;
    uint64_t staging_limit = 0;
    bool read_again = false;  ///< the plugin may be run a second time
    bool frozen_is_constant = false;
  };

  /// Makes room for the snapshot, and copies nothing. The plan and the area must outlive this.
  Snapshot(Group& group, const Plan& plan, const std::vector<LocalTensor>& tensors, const Terms& terms,
           StagingArea& area);
  ~Snapshot() override;

  // For the training thread.

  /// Comes first. In `overlap` mode, another thread stages the tensors that are constant until the update. Collective.
  void take();
  /// Whether finish() must be called before the next step starts. It is the same on every rank.
  bool holds_training() const { return holds_training_; }
  /// Whether finish() needs the plugin to run. It is the same on every rank.
  bool reads_live() const { return reads_live_; }
  /// Returns once the tensors may change. If it throws, the snapshot may be torn. If any rank reads live, it is
  /// collective, and the plugin must be running or about to. A second call has the outcome of the first.
  void finish();
  /// Stops the writing of a snapshot that will not be committed. From now on, acquire() throws `reason`.
  void drop(const Error& reason) { live_reader_->revoke(reason); }
  /// Whether finish() would wait for nothing, and touch no device.
  bool can_finish_at_once() const;

  // For the threads that write.

  /// In `overlap` mode, waits for a moment. Work that starts at once takes the core of the training thread, before that
  /// has left Cairn and woken the threads of its next step.
  void let_training_go_first() const;
  std::shared_ptr<const std::byte> acquire(size_t item, uint64_t offset, uint64_t count) override;
  /// Says that writing has finished on every rank, or has failed.
  void close() { live_reader_->close(); }

 private:
  void agree_on_live_reads();
  void release_tensors();
  std::vector<Plan::Move> moves_to_stage();
  void stage(const std::vector<Plan::Move>& moves);
  void stage_during_next_step(const std::vector<Plan::Move>& moves);
  void wait_until_staged() const;
  std::byte* staged(size_t item, int64_t element) const;
  void run_and_keep_failure(const std::function<void()>& work);
  Pack pack_that_keeps_failure();
  void hold_devices() const;

  Group& group_;
  const Plan& plan_;
  Terms terms_;
  StagingArea& area_;
  std::optional<LiveTensors> tensors_;
  StagingLayout layout_;
  ConstantWeights constant_weights_;
  std::optional<LiveReader> live_reader_;
  // Each of these three is true on all ranks if it is on any.
  bool reads_live_ = false;
  bool gathers_live_ = false;
  bool holds_training_ = false;
  bool is_finished_ = false;
  std::exception_ptr failure_;
  std::chrono::steady_clock::time_point head_start_ends_;
  std::list<PacedCopies> paced_;         ///< the copies that devices make during the next step
  std::shared_future<void> overlapped_;  ///< ready once the host has made its copies during that step
  std::shared_future<void> all_staged_;  ///< ready once all staged bytes can be read
};

}  // namespace cairn
