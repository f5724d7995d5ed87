// Tensor contents that follow from the tensor's name, so that any slice can be checked with no copy kept.
#pragma once

#include "plugin/plugin.h"

namespace cairn {

/// The slice's elements in `dtype`. Floating-point ones are finite.
std::vector<std::byte> pattern_of(const TensorInfo& tensor, const Slice& slice, Dtype dtype);

class PatternItems final : public ItemSource {
 public:
  PatternItems(const Catalog& catalog, const std::vector<Item>& items) : catalog_(catalog), items_(items) {}

  std::shared_ptr<const std::byte> acquire(size_t item, uint64_t offset, uint64_t count) override;

 private:
  const Catalog& catalog_;
  const std::vector<Item>& items_;
};

}  // namespace cairn
