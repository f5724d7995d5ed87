#pragma once

#include <functional>

#include "config/train_config.h"

namespace cairn::trainer {

/// Calls `load`, which loads the weights of model.from. If they do not fit, and they and the model disagree on
/// whether the head is tied to the embedding, the error also says which key settles that.
void explain_tied_head_errors(const TrainConfig& config, const std::function<void()>& load);

}  // namespace cairn::trainer
