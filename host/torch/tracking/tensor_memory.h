// LibTorch's tensors and dtypes in the core's terms.
#pragma once

#include <ATen/core/TensorBody.h>

#include "state/local_state.h"

namespace cairn {

/// Nothing for a type that Cairn cannot store.
std::optional<Dtype> dtype_of(at::ScalarType type);
at::ScalarType scalar_type_of(Dtype dtype);

/// Whether it is dense, has data, and is of a type that Cairn can store.
bool is_storable(const at::Tensor& tensor);

/// For the training thread, since the result works on that thread's current stream. Once `tensor` has been filled,
/// `replaced` takes its data and shape, if it is defined.
std::shared_ptr<Memory> memory_of(const at::Tensor& tensor, const at::Tensor& replaced = {});
/// Where the tensor is that memory_of() was given.
c10::Device place_of(const Memory& memory);

}  // namespace cairn
