// The base of a delta, as a plugin sees it.
#pragma once

#include <span>

#include "cairn/dtype.hpp"
#include "cairn/extensions.h"
#include "cairn/slice.hpp"
#include "plugin/boundary.h"

namespace cairn {

/// Thread-safe.
class BaseWeights {
 public:
  /// The elements [begin, end) of a tensor that is named as the delta names it.
  struct Range {
    std::string model;
    std::string name;
    Dtype dtype{};
    Shape shape;
    int64_t begin = 0;
    int64_t end = 0;
    std::byte* destination = nullptr;
  };

  virtual ~BaseWeights() = default;

  virtual bool has(const Range& tensor) const = 0;
  virtual void read(const std::vector<Range>& ranges) = 0;
};

class BaseTable {
 public:
  /// `base` may be null.
  BaseTable(BaseWeights* base, Boundary& boundary);
  BaseTable(const BaseTable&) = delete;
  BaseTable& operator=(const BaseTable&) = delete;

  const cairn_base* abi() const { return base_ != nullptr ? &abi_ : nullptr; }

 private:
  static uint32_t has(void* context, const cairn_base_request* tensor);
  static cairn_status read(void* context, const cairn_base_request* const* requests, uint64_t count,
                           cairn_message* message);

  BaseWeights* base_;
  Boundary& boundary_;
  cairn_base abi_;
};

}  // namespace cairn
