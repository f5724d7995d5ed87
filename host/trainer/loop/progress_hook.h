#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "config/train_config.h"
#include "loop/hooks.h"

namespace cairn::trainer {

struct StepRange {
  int64_t start = 0;  ///< trained before this process began
  int64_t end = 0;    ///< where this process stops
  int64_t last = 0;   ///< of the whole run
};

/// Logs every `train.log_every` steps, and whenever there is an eval_loss. On a terminal it shows a live line too,
/// whose thread calls `saving` for the streams that have a save in flight.
Hook progress_hook(const TrainConfig& config, StepRange steps, std::function<std::vector<std::string>()> saving,
                   Clock clock = steady_seconds);

}  // namespace cairn::trainer
