// The core's TensorHandle and Memory, over a cairn._tensors.LocalTensor.
#pragma once

#include "binding/interpreter.h"
#include "binding/interrupt.h"
#include "tracking/tensor_handle.h"

namespace cairn::python {

// The first two take the GIL, as the handle's functions do. Its memory() can be used on any thread.

std::unique_ptr<TensorHandle> handle_of(nb::handle tensor, const Interrupt& interrupt);
Placement placement_of(nb::handle tensor);

/// The index of the GPU that has the tensor, if one does.
std::optional<int> gpu_of(const Memory& memory);

/// An address, which Python has as a number.
std::byte* to_address(nb::handle number);

}  // namespace cairn::python
