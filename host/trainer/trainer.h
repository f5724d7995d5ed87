#pragma once

#include "cairn/ranks.h"
#include "entry_points.h"

namespace cairn::trainer {

/// Resumes and trains, and gives the exit status. Collective.
int train_rank(const Job& job, const Ranks& ranks);

/// For a job whose checkpoints are a dry run. `on_gpus` is where it would train for real.
Forecast forecast_run(const Job& job, bool on_gpus);

}  // namespace cairn::trainer
