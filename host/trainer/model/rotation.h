#pragma once

#include <torch/types.h>

#include "config/model_config.h"

namespace cairn::trainer {

/// Rotary positions for [batch, position, head, dimension]. As in transformers, dimension `i` pairs with
/// `i + half`, not with its neighbour. The tables cost next to nothing, so they are never kept or saved.
class Rotation {
 public:
  /// For the positions, device and dtype of `hidden`.
  Rotation(const ModelConfig& config, const at::Tensor& hidden);

  at::Tensor operator()(const at::Tensor& heads) const;

 private:
  at::Tensor cos_;
  at::Tensor sin_;
};

}  // namespace cairn::trainer
