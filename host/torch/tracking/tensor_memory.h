// LibTorch's tensors and dtypes in the core's terms.
#pragma once

#include <ATen/core/TensorBody.h>

#include "state/local_state.h"

namespace cairn {

/// Nothing for a type that Cairn cannot store.
std::optional<Dtype> dtype_of(at::ScalarType type);
at::ScalarType scalar_type_of(Dtype dtype);

/// For the training thread, since the result works on that thread's current stream.
std::shared_ptr<Memory> memory_of(const at::Tensor& tensor);
/// Where the tensor is that memory_of() was given.
c10::Device place_of(const Memory& memory);

}  // namespace cairn
