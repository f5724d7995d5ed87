#include "save/coverage.h"

#include <bit>

#include "base/checksum.h"
#include "base/fail.h"

namespace cairn {
namespace {

enum Word : uint8_t { kItems, kDtypeSum, kElements, kFingerprint, kWords };

/// A run adds mark(end) - mark(begin). Runs that tile a tensor, in one dtype, cancel out to
/// mark(count) - mark(0), and no others do but by a chance of 2^-64.
uint64_t mark(int64_t position, Dtype dtype) {
  return checksum(&position, sizeof position, std::bit_cast<uint32_t>(dtype));
}

}  // namespace

Coverage::Coverage(const Catalog& catalog) : catalog_(catalog), words_(catalog.size() * kWords) {}

void Coverage::add(const std::vector<Item>& items) {
  for (const Item& item : items) {
    uint64_t* const words = &words_[item.tensor * kWords];
    words[kItems] += 1;
    words[kDtypeSum] += std::bit_cast<uint32_t>(item.dtype);
    words[kElements] += item.slice.count();
    for_each_shared_run(Slice::whole(catalog_[item.tensor].shape), item.slice, [&](const Run& run) {
      words[kFingerprint] += mark(run.first + run.count, item.dtype) - mark(run.first, item.dtype);
    });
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
  if (words[kFingerprint] != mark(count, dtype) - mark(0, dtype)) {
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
