// LibTorch's tensors and dtypes in the core's terms.
#pragma once

#include <ATen/core/TensorBody.h>

#include "tracking/tensor_handle.h"

namespace cairn {

/// Nothing for a type that Cairn cannot store.
std::optional<Dtype> dtype_of(at::ScalarType type);
at::ScalarType scalar_type_of(Dtype dtype);

/// Whether it is dense, has data, and is of a type that Cairn can store.
bool is_storable(const at::Tensor& tensor);

/// Null for an undefined tensor. Use it on the training thread, since its memory works on that thread's current stream.
std::unique_ptr<TensorHandle> handle_of(const at::Tensor& tensor);

/// The same as that handle's memory(). The tensor must be storable.
std::shared_ptr<Memory> memory_of(const at::Tensor& tensor);

// For a save: a copy of a count of steps, as a scalar of int64. It costs far less than a tensor would.
std::unique_ptr<TensorHandle> handle_of_count(const int64_t& count);
std::shared_ptr<Memory> memory_of_count(int64_t count);

/// Takes only a handle that handle_of() made.
const at::Tensor& tensor_of(const TensorHandle& handle);
/// Takes only memory that came from the functions above.
c10::Device device_of(const Memory& memory);

}  // namespace cairn
