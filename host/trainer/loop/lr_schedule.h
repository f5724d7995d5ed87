#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "config/train_config.h"

namespace cairn::trainer {

/// The learning rate of `step`, which counts from 1: a linear warm-up to `lr`, then half a cosine that
/// reaches `min_lr` at `last_step`. Having no state, it cannot lag or drift after a resume.
inline double learning_rate(const OptimizerConfig& config, int64_t step, int64_t last_step) {
  if (step <= config.warmup_steps) {
    return config.lr * (static_cast<double>(step) / static_cast<double>(config.warmup_steps));
  }
  if (step >= last_step) return config.min_lr;
  const double done =
      static_cast<double>(step - config.warmup_steps) / static_cast<double>(last_step - config.warmup_steps);
  return config.min_lr + (config.lr - config.min_lr) * (1 + std::cos(std::numbers::pi * done)) / 2;
}

}  // namespace cairn::trainer
