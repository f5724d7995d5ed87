#pragma once

#include <ATen/core/TensorBody.h>

#include "tracking/description.h"

namespace cairn {

/// What the checkpoint being loaded has for one tracked object on this rank. During a save, it finds nothing.
class StoredTensors {
 public:
  StoredTensors(const Description& description, std::string model)
      : description_(description), model_(std::move(model)) {}

  const TensorInfo* find(const std::string& name, const std::string& slot = {}) const;
  /// The shape of a stored tensor, or of this rank's copy if it is per rank.
  const Shape& shape_of(const TensorInfo& stored, const Placement& placement) const;
  /// A tensor to load this rank's part of a stored one into.
  at::Tensor allocate(const TensorInfo& stored, const Placement& placement, const at::TensorOptions& options) const;

 private:
  const Description& description_;
  std::string model_;
};

}  // namespace cairn
