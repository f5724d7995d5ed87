#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>

#include "config/train_config.h"
#include "loop/hooks.h"

namespace cairn::trainer {

/// Evaluation precedes the log, which reports it. The log precedes the checkpoint, so that no committed
/// step lacks its line.
namespace priority {
inline constexpr int kSchedule = 10;
inline constexpr int kEvaluation = 20;
inline constexpr int kLog = 30;
inline constexpr int kCheckpoint = 40;
}  // namespace priority

/// Adds the metric eval_loss to the steps that `config` names, and to the last.
Hook evaluation_hook(const EvalConfig& config, std::function<double()> evaluate);

/// Writes a line a step to metrics.jsonl in `run_dir`, for a run that goes on after `resumed_step`.
Hook metrics_hook(const std::filesystem::path& run_dir, int64_t resumed_step, bool log_samples);

/// Logs every `train.log_every` steps, and whenever there is an eval_loss.
Hook progress_hook(const TrainConfig& config, int64_t last_step);

}  // namespace cairn::trainer
