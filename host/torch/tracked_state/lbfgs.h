#pragma once

#include "adapter/describer.h"

namespace cairn {

/// LBFGS keeps its history for all parameters together, in flat vectors. They are stored as slots of the first
/// parameter, which is where LibTorch has them.
void describe_lbfgs_history(Describer& describer, torch::optim::Optimizer& optimizer);

}  // namespace cairn
