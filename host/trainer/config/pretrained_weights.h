#pragma once

#include <functional>
#include <string>
#include <vector>

#include "config/train_config.h"

namespace cairn::trainer {

/// Calls `load`, which loads the weights of model.from. Quantized weights are refused. If the weights do not fit, and
/// they and the model disagree on whether the head is tied to the embedding, the error says which key settles that.
/// A model that [model] describes must have all the stored weights among its `parameters`, unless resume.partial is
/// set.
void load_pretrained_weights(const TrainConfig& config, const std::vector<std::string>& parameters,
                             const std::function<void()>& load);

}  // namespace cairn::trainer
