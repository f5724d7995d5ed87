// LibTorch's own optimizers, which offer no way to list their state. optimizer_traits.h says what each one keeps.
#pragma once

#include "adapter/describer.h"
#include "adapter/outliner.h"

namespace cairn {

struct OptimizerFunctions {
  Describe describe;    ///< empty for an unknown kind
  OutlinePart outline;  ///< comes after the module's
};

/// Takes the optimizer's present hyperparameters as the configured ones.
OptimizerFunctions stock_optimizer(torch::optim::Optimizer& optimizer);

}  // namespace cairn
