// The core's Device, on the CUDA runtime. docs/gpu.md shows the order of a save and a load.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <memory>

#include "state/device.h"

namespace cairn::cuda {

/// Gives the stream that the calling thread computes on.
using TrainingStream = std::function<cudaStream_t()>;

/// A new stream for copies to and from the GPU of that index. For the training thread.
std::shared_ptr<Device> open_copy_queue(int device, TrainingStream training_stream);

}  // namespace cairn::cuda
