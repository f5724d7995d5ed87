#pragma once

#include "cairn/resumable_sampler.h"

namespace cairn {

/// What the copies of a ResumableSampler share: each epoch's order, and how far training has come in it. A pass is one
/// loop over the rest of an epoch. A data loader calls its sampler from the training thread only, so this has no lock.
class SampleCursor {
 public:
  struct Position {
    int64_t epoch = 0;
    int64_t sample = 0;  ///< counted over all replicas, so that their number and the batch size may change
  };

  SampleCursor(int64_t size, const SamplerOptions& options);

  int64_t size() const { return size_; }
  const SamplerOptions& options() const { return options_; }
  /// After the last batch that the loop has taken.
  Position position() const { return taken_; }
  /// What a checkpoint stores. A batch counts only once the step that used it has ended.
  Position trained() const { return trained_; }
  void note_step() { trained_ = taken_; }

  void move_to(Position position);
  /// The same for a stored position, whose epoch the next pass must be in.
  void resume_at(Position position);

  void plan_pass(int64_t epoch, int64_t batch_size, bool drop_last);
  /// False unless a pass has been planned and not yet started.
  bool start_pass();
  /// This replica's samples for the loader, which may be several batches ahead of the loop.
  std::optional<std::vector<size_t>> next_batch();
  /// The loop has had this many batches of the pass.
  void note_taken(int64_t batches);
  void end_pass();

 private:
  struct Pass {
    int64_t first_sample = 0;
    int64_t batch_size = 0;
    int64_t share = 0;  ///< how many samples each replica gets
    int64_t given = 0;  ///< how many of those the loader has
    bool started = false;
    at::Tensor order;  ///< undefined without shuffling
  };

  int64_t size_;
  SamplerOptions options_;
  Position taken_;
  Position trained_;
  bool just_resumed_ = false;
  std::optional<Pass> pass_;
};

}  // namespace cairn
