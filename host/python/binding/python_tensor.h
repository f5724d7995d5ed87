// The core's TensorHandle and Memory, over a cairn._tensors.LocalTensor or a cairn._outline.Outline.
#pragma once

#include "binding/interpreter.h"
#include "binding/interrupt.h"
#include "tracking/kept_description.h"

namespace cairn::python {

// The first three take the GIL, as the handle's functions do. Its memory() can be used on any thread.

std::unique_ptr<TensorHandle> handle_of(nb::handle tensor, const Interrupt& interrupt);
Placement placement_of(nb::handle tensor);
/// Nothing if a tensor is on a GPU that this build cannot copy from.
std::optional<Outline> outline_of(nb::handle outline);

/// The index of the GPU that has the tensor, if one does.
std::optional<int> gpu_of(const Memory& memory);

/// An address, which Python has as a number.
std::byte* to_address(nb::handle number);

}  // namespace cairn::python
