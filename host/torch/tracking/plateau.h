#pragma once

#include "tracking/describer.h"

namespace cairn {

/// `may_be_absent` is for a subclass that is Stateful, of which release 1.0 stored only what it describes itself.
Describe describe_plateau_scheduler(torch::optim::ReduceLROnPlateauScheduler& scheduler, bool may_be_absent);

}  // namespace cairn
