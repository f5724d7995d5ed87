// LibTorch's own optimizers, which offer no way to list their state. optimizer_traits.h says what each one keeps.
#pragma once

#include "adapter/describer.h"

namespace cairn {

/// Takes the optimizer's present hyperparameters as the configured ones. The result is empty for an unknown kind.
Describe describe_stock_optimizer(torch::optim::Optimizer& optimizer);

}  // namespace cairn
