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
  for (Entry& entry : entries_) fit_state(entry);
}

void AdamW::step() {
  const at::Tensor shared_updates = as_count(++updates_);
  for (const auto& [piece, exp_avg, exp_avg_sq, own_updates] : entries_) {
    const at::Tensor updates = own_updates.defined() ? own_updates.add_(1) : shared_updates;
    if (piece.is_frozen() || piece.master.numel() == 0) continue;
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
  // PyTorch's own AdamW, in C++ or in Python, has no such value. It counts in the slot "step" of each parameter.
  if (!state.is_missing("updates")) state.value("updates", updates_);
  state.setting("lr", config_.lr);
  state.setting("min_lr", config_.min_lr);
  state.setting("warmup_steps", config_.warmup_steps);
  state.setting("beta1", config_.beta1);
  state.setting("beta2", config_.beta2);
  state.setting("epsilon", config_.epsilon);
  state.setting("weight_decay", config_.weight_decay);
  state.setting("max_grad_norm", config_.max_grad_norm);
  // A frozen parameter's slots are undefined, and so are not saved. They are named all the same, so that a checkpoint
  // from before it was frozen still fits.
  for (auto& [piece, exp_avg, exp_avg_sq, own_updates] : entries_) {
    if (shards_weights_) state.shard(piece.parameter, piece.weight, piece.placement);
    if (has_masters_ && !piece.is_frozen()) state.master(piece.parameter, piece.master, piece.placement);
    state.slot(piece.parameter, "exp_avg", exp_avg, piece.placement);
    state.slot(piece.parameter, "exp_avg_sq", exp_avg_sq, piece.placement);
    state.slot(piece.parameter, "step", own_updates, Placement{});
  }
}

void AdamW::loaded(LoadMode /*mode*/) {
  for (const Entry& entry : entries_) {
    if (entry.own_updates.defined()) updates_ = std::max(updates_, entry.own_updates.item<int64_t>());
  }
  for (Entry& entry : entries_) fit_state(entry);
}

void AdamW::fit_state(Entry& entry) const {
  auto& [piece, exp_avg, exp_avg_sq, own_updates] = entry;
  if (piece.is_frozen()) {
    exp_avg = exp_avg_sq = own_updates = at::Tensor();
    return;
  }
  // New moments need a new count. With the others' count, Adam would not correct for their start at zero, and the
  // first updates would be several times too large.
  int64_t updates = exp_avg.defined() ? updates_ : 0;
  if (own_updates.defined()) updates = own_updates.item<int64_t>();
  own_updates = updates < updates_ ? as_count(updates) : at::Tensor();
  if (!exp_avg.defined()) exp_avg = at::zeros_like(piece.master);
  if (!exp_avg_sq.defined()) exp_avg_sq = at::zeros_like(piece.master);
}

at::Tensor AdamW::as_count(int64_t updates) const {
  return torch::full({}, updates, at::device(model_.device()).dtype(at::kFloat));
}

}  // namespace cairn::trainer
