#pragma once

#include <c10/core/Device.h>

#include "state/device.h"

namespace cairn {

/// The process's one queue of copies for a device, opened on first use. Null unless that is a CUDA device.
std::shared_ptr<Device> copy_queue_of(c10::Device device);

}  // namespace cairn
