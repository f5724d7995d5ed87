#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <span>
#include <vector>

#include "config/train_config.h"
#include "data/dataset.h"
#include "model/model.h"
#include "parallel/collectives.h"
#include "parallel/flat_block.h"

namespace cairn::trainer {

/// A model, run data-parallel under any strategy. Every method is collective.
///
/// Each block gets an autograd graph of its own, and the backward pass walks through them in reverse.
/// That puts gathering, reducing and releasing in plain sight and in one order on all ranks, with no
/// hooks in autograd.
class ParallelModel {
 public:
  /// `collectives` must outlive it.
  ParallelModel(const TrainConfig& config, const Collectives& collectives);
  ParallelModel(const ParallelModel&) = delete;
  ParallelModel& operator=(const ParallelModel&) = delete;

  /// Computes the gradients of the mean loss over a whole batch, of which this rank takes its share.
  /// Gives that loss.
  double compute_gradients(const Dataset& data, std::span<const int64_t> samples);
  /// Scales the gradients down to `max_norm`, unless that is 0. Gives the norm that they had.
  double clip_gradients(double max_norm);
  /// Call once the optimizer has changed the masters.
  void publish_weights();

  /// The mean loss over all of `data`. Like logits(), it has no dropout and draws no random numbers.
  double evaluate(const Dataset& data);
  at::Tensor logits(const at::Tensor& tokens);

  at::Device device() const { return collectives_.device(); }
  Model& module() const { return *model_; }
  /// One for each parameter, in transformers' order. The optimizer keeps that order, since the state of a PyTorch
  /// optimizer knows its parameters only by position.
  std::vector<Piece> pieces() const;

 private:
  /// Parameters that are used together. It has one of the two kinds, or both.
  struct Stage {
    FlatBlock* trained = nullptr;
    FlatBlock* frozen = nullptr;

    void gather() const;
    void release() const;
    void accumulate_gradients() const;
  };

  void add_stage(const std::vector<Parameter>& parameters, const TrainConfig& config);
  at::Tensor forward_backward(const at::Tensor& samples, double weight);
  const Stage& outer() const { return stages_.back(); }
  size_t layers() const { return stages_.size() - 1; }

  const Collectives& collectives_;
  int64_t micro_batch_size_;
  std::shared_ptr<Model> model_;
  std::list<FlatBlock> trained_;
  std::list<FlatBlock> frozen_;
  std::vector<Stage> stages_;  // the model's blocks, and then its outer parameters
};

}  // namespace cairn::trainer
