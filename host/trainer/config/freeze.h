#pragma once

#include <set>
#include <string>
#include <vector>

#include "config/train_config.h"

namespace cairn::trainer {

/// Those of the parameters' `names` that train.freeze matches. Throws a usage error for a pattern that matches none.
std::set<std::string> names_to_freeze(const TrainConfig& config, const std::vector<std::string>& names);

/// Throws the usage error for a train.freeze that matches every parameter.
[[noreturn]] void refuse_to_freeze_everything(const TrainConfig& config);

/// The patterns as a TOML list that does not depend on their order, to compare between ranks and with a checkpoint.
std::string freeze_setting(const LoopConfig& train);

}  // namespace cairn::trainer
