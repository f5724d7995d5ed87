// Filling requested slices from stored ones, with few calls to the host.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "cairn/dtype.hpp"
#include "cairn/plugin/host.hpp"
#include "cairn/slice.hpp"
#include "encoding/encoding.h"

namespace cairn::plugin {

/// A slice whose elements lie in a file, one after another.
struct StoredSlice {
  Slice slice;
  const Decoder* file = nullptr;
  uint64_t offset = 0;
};

/// Collects ranges over many requests, so that each file is asked once and each block read once.
class ReadBatch {
 public:
  /// A slice cut across rows is a range for each row, so the list must not grow without bound.
  static constexpr size_t kMaxRanges = size_t{1} << 18;

  explicit ReadBatch(Host host) : host_(host) {}

  /// Throws CAIRN_DAMAGED, naming `tensor`, unless `stored` has each element of `wanted` exactly once.
  /// The destination is filled no later than by `finish`.
  void add(const std::string& tensor, Dtype dtype, const Slice& wanted, void* destination,
           std::span<const StoredSlice> stored);

  /// For bytes whose place in a file is known.
  void add_range(const Decoder* file, const Range& range);

  void finish();

 private:
  struct Pending {
    const Decoder* file;
    std::vector<Range> ranges;
  };

  Host host_;
  std::vector<Pending> pending_;
  std::unordered_map<const Decoder*, size_t> positions_;  // in pending_
  size_t range_count_ = 0;
};

}  // namespace cairn::plugin
