#pragma once

#include <functional>

#include "config/train_config.h"

namespace cairn::trainer {

/// Calls `load`, which loads the weights of model.from. Quantized weights are refused. If the weights do not fit, and
/// they and the model disagree on whether the head is tied to the embedding, the error says which key settles that.
void load_pretrained_weights(const TrainConfig& config, const std::function<void()>& load);

}  // namespace cairn::trainer
