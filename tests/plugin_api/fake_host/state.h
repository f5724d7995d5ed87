#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "cairn/dtype.hpp"
#include "cairn/slice.hpp"

namespace cairn::test {

using Ranks = std::vector<uint32_t>;

struct FakePart {
  Slice slice;
  Ranks replicas;
};

struct FakeTensor {
  std::string key;
  Shape shape;
  Dtype dtype = kFloat32;
  uint32_t role = CAIRN_ROLE_WEIGHT;
  std::string model = "default";
  std::vector<FakePart> parts;  ///< with none, every rank holds all of it
  uint64_t tied_to = CAIRN_NO_TENSOR;
};

/// A run's tensors on all its ranks. An element's bytes follow from its tensor's index and its place.
class State {
 public:
  /// The ranks differ only in their `data` coordinate.
  State(uint32_t world_size, std::vector<FakeTensor> tensors);
  State(const State&) = delete;

  std::vector<cairn_coordinates> coordinates;

  const std::vector<FakeTensor>& tensors() const { return tensors_; }

  /// As `rank` sees it, until the next call. No rank holds anything in the one for kReader.
  const cairn_catalog& catalog(uint32_t rank);
  static constexpr uint32_t kReader = UINT32_MAX;

  std::string bytes(uint64_t tensor, const Slice& slice, Dtype dtype) const;

 private:
  cairn_ranks intern(const Ranks& ranks);

  std::vector<FakeTensor> tensors_;
  std::map<Ranks, uint32_t> sets_;
  std::vector<std::vector<cairn_part>> parts_;
  std::vector<cairn_tensor> described_;
  std::vector<const cairn_tensor*> pointers_;
  cairn_catalog catalog_{};
};

/// Cuts the elements evenly among ranks 0 to `ranks` - 1, as ZeRO does.
std::vector<FakePart> flat_parts(const Shape& shape, uint32_t ranks);

}  // namespace cairn::test
