// Whether a run takes GPUs, from what all its ranks see. Every rank comes to the same answer, or the same error.
#pragma once

#include <cstdint>
#include <vector>

#include "config/train_config.h"

namespace cairn::trainer {

/// Stands in for the number of GPUs when LibTorch was built without CUDA.
inline constexpr int64_t kNoCudaInLibTorch = -1;

/// A number for each rank.
struct GpuCensus {
  std::vector<int64_t> visible;
  std::vector<int64_t> local_ranks;
};

/// Throws a usage error if some rank would lack a GPU, unless the choice is automatic and none sees any.
bool uses_gpus(DeviceChoice choice, const GpuCensus& census);

/// A rank's number on its machine, and so that of its GPU: LOCAL_RANK, or else `rank`.
int64_t local_rank(int rank);

}  // namespace cairn::trainer
