// LibTorch's random number generators.
#pragma once

#include "adapter/describer.h"
#include "tracking/random_state.h"

namespace cairn {

/// The CPU's default generator, and that of each device that holds one of `tensors`. No other device is touched, so a
/// run on the CPU never starts CUDA.
RandomGenerators default_generators(const std::vector<LocalTensor>& tensors);

/// Describes a generator of the user's own.
Describe describe_generator(const at::Generator& generator);

}  // namespace cairn
