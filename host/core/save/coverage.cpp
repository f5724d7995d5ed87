#include "save/coverage.h"

#include <bit>

#include "base/fail.h"
#include "cairn/tiling.hpp"

namespace cairn {
namespace {

/// What is counted for each tensor. A hash is split in two, since the ranks add words modulo 2^64 and not modulo the
/// hash's prime, and neither half can overflow.
enum Word : uint8_t { kItems, kDtypeSum, kElements, kHashLow, kHashHigh, kWords };

/// Seeded with the dtype, so that items of one tensor that differ in dtype do not add up to it.
uint64_t hash_in_dtype(const Slice& slice, Dtype dtype) {
  return SliceHasher(std::bit_cast<uint32_t>(dtype)).of(slice);
}

}  // namespace

Coverage::Coverage(const Catalog& catalog) : catalog_(catalog), words_(catalog.size() * kWords) {}

void Coverage::add(const std::vector<Item>& items) {
  for (const Item& item : items) {
    uint64_t* const words = &words_[item.tensor * kWords];
    words[kItems] += 1;
    words[kDtypeSum] += std::bit_cast<uint32_t>(item.dtype);
    words[kElements] += item.slice.count();
    const uint64_t hash = hash_in_dtype(item.slice, item.dtype);
    words[kHashLow] += hash & UINT32_MAX;
    words[kHashHigh] += hash >> 32;
  }
}

std::optional<Dtype> Coverage::stored_dtype(size_t tensor, const Library& library) const {
  const TensorInfo& info = catalog_[tensor];
  const uint64_t* const words = &words_[tensor * kWords];
  if (words[kItems] == 0 && !library.resumable()) return std::nullopt;
  const Dtype dtype =
      words[kItems] == 0 ? info.dtype : std::bit_cast<Dtype>(static_cast<uint32_t>(words[kDtypeSum] / words[kItems]));
  const int64_t count = element_count(info.shape);
  if (words[kElements] < static_cast<uint64_t>(count)) {
    fail(Kind::failed, "the plan of {} leaves a gap in {}: it writes {} of {} elements", library.name(), info.title(),
         words[kElements], count);
  }
  const __uint128_t sum = (__uint128_t{words[kHashHigh]} << 32) + words[kHashLow];
  if (sum % SliceHasher::kPrime != hash_in_dtype(Slice::whole(info.shape), dtype)) {
    fail(Kind::failed, "the plan of {} has slices of {} that overlap or differ in dtype", library.name(), info.title());
  }
  return dtype;
}

Catalog Coverage::stored(const Library& library) const {
  std::vector<Catalog::Entry> entries;
  for (size_t tensor = 0; tensor < catalog_.size(); ++tensor) {
    if (const auto dtype = stored_dtype(catalog_.untied(tensor), library)) {
      entries.emplace_back(catalog_[tensor]).dtype = *dtype;
    }
  }
  return {catalog_.mesh(), catalog_.rank_sets(), std::move(entries)};
}

}  // namespace cairn
