#pragma once

#include "cairn/checkpointer.h"
#include "data/sample_order.h"
#include "job.h"
#include "parallel/adamw.h"

namespace cairn::trainer {

/// Tells the Checkpointer of all that a run's checkpoints hold. The arguments must outlive its last call.
void track_training(Checkpointer& checkpoints, const Job& job, Model& model, AdamW& optimizer, SampleOrder& order,
                    bool on_gpus);

}  // namespace cairn::trainer
