// State for LibTorch's own optimizers and schedulers, which offer no way to name it.
#pragma once

#include "tracking/describer.h"

namespace cairn {

/// Takes the optimizer's present hyperparameters as the configured ones. Empty for an unknown kind.
Describe describe_stock_optimizer(torch::optim::Optimizer& optimizer);

Describe describe_stock_scheduler(torch::optim::LRScheduler& scheduler);

}  // namespace cairn
