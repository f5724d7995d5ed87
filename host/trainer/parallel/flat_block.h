#pragma once

#include <cstdint>
#include <vector>

#include "cairn/layout.h"
#include "config/train_config.h"
#include "model/model.h"
#include "parallel/collectives.h"

namespace cairn::trainer {

/// The part of one parameter that this rank updates, as flat views. They are empty if it has no part.
struct Piece {
  at::Tensor parameter;
  Placement placement;
  at::Tensor weight;    ///< in the precision of training
  at::Tensor master;    ///< in fp32; the same memory as `weight` if that is fp32 too
  at::Tensor gradient;  ///< in fp32

  /// Then it has no master and no gradient.
  bool is_frozen() const { return !parameter.requires_grad(); }
};

/// The memory of some parameters that are used together, laid end to end and cut into one shard per rank.
/// All four strategies are this one layout, and differ only in what a rank keeps beyond its shard:
///
///              weights    gradients   masters and optimizer state
///     ddp      one shard, which every rank holds
///     zero1    whole      whole       shard
///     zero2    whole      shard       shard
///     zero3    shard      shard       shard
///
/// A block's parameters are all trained or all frozen. A frozen block has only weights, and only gather() and
/// release() apply to it. Where a strategy has nothing to do, a method does nothing. Treat them all as collective.
class FlatBlock {
 public:
  /// Gives the parameters, at least one, their memory and initial values. `collectives` must outlive the block.
  FlatBlock(const std::vector<Parameter>& parameters, const Collectives& collectives, const LoopConfig& config,
            uint64_t seed);

  /// The parameters may be used only between gather() and release().
  void gather();
  void release();

  void zero_gradients();
  /// Takes over the gradients that a backward pass has left with the parameters.
  void accumulate_gradients();
  /// After the last backward pass of a step, leaves each piece with its gradient summed over all ranks.
  void reduce_gradients();
  /// This rank's term in the squared norm of the reduced gradients.
  at::Tensor squared_gradient_norm() const;
  void scale_gradients(double factor);

  /// Brings every rank's weights up to date with the masters.
  void publish_weights();

  const std::vector<Piece>& pieces() const { return pieces_; }

 private:
  void allocate(at::ScalarType dtype);
  void add(const Parameter& parameter, int64_t offset, uint64_t seed);
  void move_gradients_into(const at::Tensor& whole);

  const Collectives& collectives_;
  Strategy strategy_;
  bool is_frozen_;
  int shards_;
  int64_t shard_size_ = 0;
  int64_t shard_begin_ = 0;
  at::Tensor weights_;    // whole; under zero3 it has memory only while gathered
  at::Tensor gradients_;  // whole; undefined under zero2 and zero3
  at::Tensor weight_shard_;
  at::Tensor master_shard_;
  at::Tensor gradient_shard_;
  std::vector<Piece> pieces_;
};

}  // namespace cairn::trainer
