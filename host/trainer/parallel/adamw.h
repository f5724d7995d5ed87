#pragma once

#include <cstdint>
#include <vector>

#include "cairn/state.h"
#include "config/train_config.h"
#include "parallel/parallel_model.h"

namespace cairn::trainer {

/// AdamW over this rank's pieces of a model. It describes its state by parameter, with placements, so
/// every strategy stores the same tensors and can load what any other has stored.
class AdamW final : public Stateful {
 public:
  /// `model` must outlive it.
  AdamW(ParallelModel& model, const TrainConfig& config);

  double lr() const { return lr_; }
  void set_lr(double lr) { lr_ = lr; }

  /// Applies the model's gradients. Collective.
  void step();

  void describe(State& state) override;
  void loaded(LoadMode mode) override;

 private:
  struct Entry {
    Piece piece;
    at::Tensor exp_avg;
    at::Tensor exp_avg_sq;
    at::Tensor own_updates;  ///< defined only if it has had fewer than the others, as when it was frozen at first
  };

  /// Gives a trained parameter the state that it lacks, and takes away any that a frozen one has.
  void fit_state(Entry& entry) const;
  at::Tensor as_count(int64_t updates) const;

  ParallelModel& model_;
  OptimizerConfig config_;
  bool has_masters_;
  bool shards_weights_;
  std::vector<Entry> entries_;
  double lr_ = 0;
  int64_t updates_ = 0;
};

}  // namespace cairn::trainer
