// Whether slices tile a tensor, that is, hold each of its elements exactly once. The host asks this of the ranks'
// placements and of a plugin's plans, and the plugins ask it of the slices in their files.
//
// Each element has a pseudo-random hash, and a slice's hash is the sum of its elements' hashes, modulo a prime. The
// hashes of slices that tile a tensor add up to the tensor's own. Those of any other slices do so with a chance of
// about one in 2^55. A sum can be taken in any order, so ranks need to exchange only that, and never their slices.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "cairn/limits.hpp"
#include "cairn/slice.hpp"

namespace cairn {

/// Hashes slices in a time that does not depend on their size. Only hashes with the same seed can be compared.
class SliceHasher {
 public:
  static constexpr uint64_t kPrime = (uint64_t{1} << 61) - 1;

  explicit SliceHasher(uint64_t seed = 0) : key_(mix(seed)) {}

  /// The sum of two hashes.
  static uint64_t add(uint64_t a, uint64_t b) { return (a + b) % kPrime; }

  uint64_t of(const Slice& slice) const {
    if (slice.count() == 0) return 0;
    return subtract(of_first(slice, slice.end), slice.begin == 0 ? 0 : of_first(slice, slice.begin));
  }

  /// For a tensor that is seen as one flat row. Do not mix these hashes with those of slices.
  uint64_t of_run(int64_t first, int64_t count) const { return factor(0, first, count); }

 private:
  /// One step of the SplitMix64 generator.
  static uint64_t mix(uint64_t x) {
    x += 0x9e3779b97f4a7c15;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  static uint64_t subtract(uint64_t a, uint64_t b) { return add(a, kPrime - b); }

  static uint64_t multiply(uint64_t a, uint64_t b) {
    // 2^61 is 1 modulo the prime, which spares a 128-bit division.
    const __uint128_t product = __uint128_t{a} * b;
    return add(static_cast<uint64_t>(product >> 61), static_cast<uint64_t>(product) & kPrime);
  }

  /// An element's hash is a product, with one factor for each of its indices. This gives the sum of the factors of a
  /// range of indices. Each factor is the difference of two neighbouring marks, so all but the outer two cancel.
  uint64_t factor(size_t dimension, int64_t first, int64_t count) const {
    // No index has more than 57 bits: see checked_element_count.
    const auto mark = [&](int64_t index) {
      return mix(key_ + (uint64_t{dimension} << 57) + static_cast<uint64_t>(index)) % kPrime;
    };
    return subtract(mark(first + count), mark(first));
  }

  /// The hash of the first `count` elements of a slice's box, which must not be empty.
  uint64_t of_first(const Slice& slice, int64_t count) const {
    // Both cover the dimensions seen so far, starting from the last one.
    uint64_t whole_box = key_ % kPrime;
    uint64_t before_count = 0;
    for (size_t d = slice.extent.size(); d-- > 0;) {
      const int64_t index = count % slice.extent[d];
      count /= slice.extent[d];
      before_count = add(multiply(factor(d, slice.offset[d], index), whole_box),
                         multiply(factor(d, slice.offset[d] + index, 1), before_count));
      whole_box = multiply(factor(d, slice.offset[d], slice.extent[d]), whole_box);
    }
    return count > 0 ? whole_box : before_count;
  }

  uint64_t key_;
};

/// Where slices fail to tile, for an error message. Elements are counted in row-major order.
struct TilingFaults {
  struct Overlap {
    int64_t element = 0;
    size_t first_owner = 0;
    size_t second_owner = 0;
  };

  std::optional<int64_t> first_gap;  ///< the search ends at the first overlap, so this comes before it
  std::optional<Overlap> first_overlap;
};

/// Explains hashes that did not add up to that of `whole`. `for_each_slice(visit)` must call visit(slice, owner) for
/// each slice, with any number that identifies its owner. This lists every run of elements, so it gives up and
/// reports no fault if there are more than kMaxEntries of them.
template <typename ForEachSlice>
TilingFaults locate_tiling_faults(const Slice& whole, const ForEachSlice& for_each_slice) {
  struct TooManyRuns {};
  std::vector<std::tuple<int64_t, int64_t, size_t>> runs;
  try {
    for_each_slice([&](const Slice& slice, size_t owner) {
      for_each_shared_run(whole, slice, [&](const Run& run) {
        if (runs.size() == kMaxEntries) throw TooManyRuns();
        runs.emplace_back(run.first, run.first + run.count, owner);
      });
    });
  } catch (const TooManyRuns&) {
    return {};
  }
  std::ranges::sort(runs);

  TilingFaults faults;
  int64_t covered = 0;
  size_t previous = 0;
  for (const auto& [begin, end, owner] : runs) {
    if (begin > covered && !faults.first_gap) faults.first_gap = covered;
    if (begin < covered) {
      faults.first_overlap = TilingFaults::Overlap{begin, previous, owner};
      return faults;
    }
    covered = end;
    previous = owner;
  }
  if (covered < whole.count() && !faults.first_gap) faults.first_gap = covered;
  return faults;
}

}  // namespace cairn
