#include "shards/read_batch.h"

#include <algorithm>
#include <random>

#include "cairn/tiling.hpp"

namespace cairn::plugin {
namespace {

[[noreturn]] void refuse_coverage(const std::string& tensor, const std::string& reason) {
  throw Error(CAIRN_DAMAGED, "the stored slices of " + tensor + " " + reason + "; use another checkpoint");
}

/// Counting the elements would not do, since an overlap could hide a gap.
void check_coverage(const std::string& tensor, const Slice& wanted, std::span<const StoredSlice> stored) {
  // The seed is random, so that no file can be built to make wrong slices add up.
  static const SliceHasher hasher([] {
    std::random_device device;
    return std::uniform_int_distribution<uint64_t>()(device);
  }());
  uint64_t sum = 0;
  int64_t missing = wanted.count();
  for (const StoredSlice& from : stored) {
    for_each_shared_run(wanted, from.slice, [&](const Run& run) {
      sum = SliceHasher::add(sum, hasher.of_run(run.first, run.count));
      missing -= run.count;
    });
  }
  if (missing == 0 && sum == hasher.of_run(0, wanted.count())) return;

  const TilingFaults faults = locate_tiling_faults(wanted, [&](const auto& visit) {
    for (size_t i = 0; i < stored.size(); ++i) visit(stored[i].slice, i);
  });
  if (const auto& overlap = faults.first_overlap) {
    const size_t later = std::max(overlap->first_owner, overlap->second_owner);
    refuse_coverage(tensor, "overlap, in " + stored[later].file->path());
  }
  refuse_coverage(tensor, missing > 0 ? "leave a gap of " + std::to_string(missing) + " elements" : "overlap");
}

}  // namespace

void ReadBatch::add(const std::string& tensor, Dtype dtype, const Slice& wanted, void* destination,
                    std::span<const StoredSlice> stored) {
  const auto bytes = [&](int64_t elements) { return static_cast<uint64_t>(elements) * element_size(dtype); };
  check_coverage(tensor, wanted, stored);
  for (const StoredSlice& from : stored) {
    for_each_shared_run(from.slice, wanted, [&](const Run& run) {
      add_range(from.file, {from.offset + bytes(run.first), bytes(run.count),
                            static_cast<char*>(destination) + bytes(run.second)});
    });
  }
}

void ReadBatch::add_range(const Decoder* file, const Range& range) {
  const auto [position, is_new] = positions_.try_emplace(file, pending_.size());
  if (is_new) pending_.push_back({file, {}});
  pending_[position->second].ranges.push_back(range);
  if (++range_count_ == kMaxRanges) finish();
}

void ReadBatch::finish() {
  host_.parallel_for(pending_.size(), [&](uint64_t i) { pending_[i].file->read(pending_[i].ranges); });
  pending_.clear();
  positions_.clear();
  range_count_ = 0;
}

}  // namespace cairn::plugin
