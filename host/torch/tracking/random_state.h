// The state of LibTorch's default generators: the CPU's, and that of each device that holds tracked tensors.
#pragma once

#include <ATen/core/Generator.h>

#include "state/tracked.h"

namespace cairn {

class RandomState {
 public:
  /// Touches no device but those of `tensors`, so a run on the CPU never starts CUDA.
  explicit RandomState(const std::vector<LocalTensor>& tensors);

  void store(Values& rank_values) const;
  /// A generator whose state is not stored, as on a new rank or after a move from CPUs, starts a stream of its own.
  void restore(const Stored& stored, int64_t seed, int rank) const;

 private:
  /// By the name of the value. Devices are counted within the rank, which may be given other GPUs next time.
  std::map<std::string, at::Generator> generators_;
};

}  // namespace cairn
