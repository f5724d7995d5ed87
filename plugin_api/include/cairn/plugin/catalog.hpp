#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "cairn/dtype.hpp"
#include "cairn/plugin/error.hpp"
#include "cairn/slice.hpp"

namespace cairn::plugin {

using Tensor = cairn_tensor;
using Part = cairn_part;

inline Shape shape_of(const Tensor& tensor) { return {tensor.shape, tensor.shape + tensor.dimensions}; }
inline bool is_tied(const Tensor& tensor) { return tensor.tied_to != CAIRN_NO_TENSOR; }
/// Always false in a host older than ABI 1.2.
inline bool is_frozen(const Tensor& tensor) {
  return tensor.size >= offsetof(Tensor, flags) + sizeof tensor.flags && (tensor.flags & CAIRN_TENSOR_FROZEN) != 0;
}
inline std::span<const uint32_t> members(const cairn_ranks& set) { return {set.ranks, set.count}; }

/// For messages.
inline std::string describe(const Tensor& tensor) {
  return std::string("the tensor '") + tensor.key + "' of the model '" + tensor.model + "'";
}

/// A view of the host's catalog, valid for as long as that is.
class Catalog {
 public:
  explicit Catalog(const cairn_catalog& catalog) : catalog_(&catalog) {}

  uint64_t size() const { return catalog_->tensor_count; }
  const Tensor& operator[](uint64_t index) const { return *catalog_->tensors[index]; }

  uint32_t world_size() const { return catalog_->world_size; }
  const cairn_coordinates& coordinates(uint32_t rank) const { return catalog_->coordinates[rank]; }

  /// Calls `bool visit(const Part&)` for each part of a tensor that may overlap `wanted`, until it
  /// returns false.
  template <typename Visit>
  void visit_parts(uint64_t tensor, const Slice& wanted, const Visit& visit) const {
    const auto by_pointer = [&](const Part* part) -> bool { return visit(*part); };
    detail::Visitor<const Part*, decltype(by_pointer)> visitor(by_pointer);
    const cairn_slice slice = wanted.abi();
    static constexpr cairn_message kFailed{"the host could not say which ranks hold a tensor"};
    visitor.finish(catalog_->parts(catalog_->context, tensor, &slice, visitor.visit, &visitor), kFailed);
  }

 private:
  const cairn_catalog* catalog_;
};

}  // namespace cairn::plugin
