#pragma once

#include <functional>

#include "config/train_config.h"

namespace cairn::trainer {

/// Calls `load`, which loads the weights of model.from. If they do not fit, and they and the model disagree on
/// whether the head is tied to the embedding, the error also says which key settles that.
void advise_on_the_head(const TrainConfig& config, const std::function<void()>& load);

}  // namespace cairn::trainer
