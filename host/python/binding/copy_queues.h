#pragma once

#include <cstdint>
#include <memory>

#include "state/device.h"

namespace cairn::python {

// Both take the GIL.

/// The queue for copies to and from the GPU of that index. It is null, after one warning, if Cairn's CUDA runtime
/// cannot use the GPU. PyTorch then makes the copies.
std::shared_ptr<Device> copy_queue_of(int gpu);

/// Says which cudaStream_t training computes on. The engine runs on another thread, and so cannot ask PyTorch.
void set_training_stream(int gpu, uintptr_t stream);

}  // namespace cairn::python
