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

inline constexpr const char* kEvalLoss = "eval_loss";

/// Never, if `every` is 0.
inline bool is_due(int64_t count, int64_t every) { return every > 0 && count % every == 0; }

/// Adds the metric eval_loss to the steps that `config` names, and to the last.
Hook evaluation_hook(const EvalConfig& config, std::function<double()> evaluate);

/// Writes a line a step to metrics.jsonl in `run_dir`, for a run that goes on after `resumed_step`.
Hook metrics_hook(const std::filesystem::path& run_dir, int64_t resumed_step, bool log_samples);

}  // namespace cairn::trainer
