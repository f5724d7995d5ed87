// What the network learns: a fixed smooth function, from random inputs.
#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <torch/types.h>

namespace example {

inline constexpr int64_t kFeatures = 8;
inline constexpr int64_t kBatchSize = 96;

struct Batch {
  torch::Tensor inputs;
  torch::Tensor targets;

  Batch part(int64_t index, int64_t parts) const {
    return {inputs.tensor_split(parts)[index], targets.tensor_split(parts)[index]};
  }
};

/// A step's whole batch. It depends on the step alone, so every mesh sees the same data, and the step counter
/// is all the data position that a checkpoint needs.
inline Batch batch_of(int64_t step) {
  const torch::Tensor inputs = torch::randn({kBatchSize, kFeatures}, at::detail::createCPUGenerator(step));
  return {inputs, (inputs + inputs.roll(1, 1)).tanh()};
}

/// Steps count from 1, so none trains on this.
inline Batch held_out_batch() { return batch_of(0); }

}  // namespace example
