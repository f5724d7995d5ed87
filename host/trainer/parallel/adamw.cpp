#include "parallel/adamw.h"

#include <algorithm>
#include <utility>

namespace cairn::trainer {

AdamW::AdamW(ParallelModel& model, const TrainConfig& config)
    : model_(model),
      config_(config.optimizer),
      has_masters_(config.train.precision != Precision::fp32),
      shards_weights_(config.train.strategy == Strategy::zero3) {
  for (Piece& piece : model.pieces()) entries_.push_back({.piece = std::move(piece)});
  create_missing_moments();
}

void AdamW::step() {
  const at::Tensor updates = torch::full({}, ++updates_, at::device(model_.device()).dtype(at::kFloat));
  for (const auto& [piece, exp_avg, exp_avg_sq] : entries_) {
    if (piece.master.numel() == 0) continue;
    // Biases and the gains of norms are not decayed.
    const double weight_decay = piece.parameter.dim() >= 2 ? config_.weight_decay : 0;
    // The fused kernel makes one pass over memory and needs no temporaries.
    at::_fused_adamw_({piece.master}, {piece.gradient}, {exp_avg}, {exp_avg_sq}, /*max_exp_avg_sqs=*/{}, {updates}, lr_,
                      config_.beta1, config_.beta2, weight_decay, config_.epsilon, /*amsgrad=*/false,
                      /*maximize=*/false);
  }
  model_.publish_weights();
}

void AdamW::describe(State& state) {
  if (state.is_missing("updates")) {
    describe_step_slots(state);
  } else {
    state.value("updates", updates_);
  }
  state.setting("lr", config_.lr);
  state.setting("min_lr", config_.min_lr);
  state.setting("warmup_steps", config_.warmup_steps);
  state.setting("beta1", config_.beta1);
  state.setting("beta2", config_.beta2);
  state.setting("epsilon", config_.epsilon);
  state.setting("weight_decay", config_.weight_decay);
  state.setting("max_grad_norm", config_.max_grad_norm);
  for (auto& [piece, exp_avg, exp_avg_sq] : entries_) {
    if (shards_weights_) state.shard(piece.parameter, piece.weight, piece.placement);
    if (has_masters_) state.master(piece.parameter, piece.master, piece.placement);
    state.slot(piece.parameter, "exp_avg", exp_avg, piece.placement);
    state.slot(piece.parameter, "exp_avg_sq", exp_avg_sq, piece.placement);
  }
}

/// PyTorch's own AdamW, in C++ or in Python, counts its updates in a slot of each parameter.
void AdamW::describe_step_slots(State& state) {
  stored_steps_.assign(entries_.size(), {});
  for (size_t index = 0; index < entries_.size(); ++index)
    state.slot(entries_[index].piece.parameter, "step", stored_steps_[index], Placement{});
}

void AdamW::loaded(LoadMode /*mode*/) {
  for (const at::Tensor& steps : std::exchange(stored_steps_, {})) {
    if (steps.defined()) updates_ = std::max(updates_, steps.item<int64_t>());
  }
  // A partial load takes away the moments that the checkpoint lacks.
  create_missing_moments();
}

void AdamW::create_missing_moments() {
  for (auto& [piece, exp_avg, exp_avg_sq] : entries_) {
    if (!exp_avg.defined()) exp_avg = at::zeros_like(piece.master);
    if (!exp_avg_sq.defined()) exp_avg_sq = at::zeros_like(piece.master);
  }
}

}  // namespace cairn::trainer
