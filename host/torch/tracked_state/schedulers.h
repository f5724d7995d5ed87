// LibTorch's learning rate schedulers, which offer no access to their state.
#pragma once

#include "adapter/describer.h"

namespace cairn {

/// For a scheduler that counts steps, such as StepLR.
Describe describe_step_scheduler(torch::optim::LRScheduler& scheduler);

/// `may_be_absent` is for a subclass that is Stateful, of which release 1.0 stored only what it describes itself.
Describe describe_plateau_scheduler(torch::optim::ReduceLROnPlateauScheduler& scheduler, bool may_be_absent);

}  // namespace cairn
