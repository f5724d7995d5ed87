// A framework's tensor, as the core sees it.
#pragma once

#include <optional>
#include <span>

#include "state/local_state.h"

namespace cairn {

/// Where a tensor's elements lie. The spans point into the tensor.
struct TensorView {
  const void* id = nullptr;       ///< the address of the tensor object, by which optimizers refer to a parameter
  const void* storage = nullptr;  ///< the address of what owns the elements, or null if nothing does
  int64_t offset = 0;             ///< of the first element in the storage
  std::optional<Dtype> dtype;     ///< nothing for a type that Cairn cannot store
  std::span<const int64_t> shape;
  std::span<const int64_t> strides;  ///< empty if there is no storage
  bool dense = true;                 ///< false for a sparse tensor, or one that has no data
  /// For a rank's part of a tensor that knows how it was cut. Its Placement gives only the whole shape.
  std::span<const ChunkCut> chunks;

  bool storable() const { return dtype && dense; }
};

/// Keeps a tensor alive while it is being described. Each front end implements this and Memory.
class TensorHandle {
 public:
  virtual ~TensorHandle() = default;

  virtual TensorView view() const = 0;
  /// The framework's name for this kind of tensor, for error messages.
  virtual std::string type_name() const = 0;
  /// The tensor must be storable.
  virtual std::shared_ptr<Memory> memory() const = 0;
  /// Makes this handle stand for a new tensor of that shape. The user's tensor takes the new shape and data only when
  /// memory() has been written, so a load that is refused leaves it alone.
  virtual void resize_for_load(const Shape& shape) = 0;
};

}  // namespace cairn
