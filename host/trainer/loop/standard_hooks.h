#pragma once

#include <cstdint>
#include <functional>

#include "config/train_config.h"
#include "loop/hooks.h"
#include "loop/step_lines.h"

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

/// Writes a line a step to metrics.jsonl.
Hook metrics_hook(std::unique_ptr<StepLines> lines, bool log_samples);

}  // namespace cairn::trainer
