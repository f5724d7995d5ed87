#include "shards/read_batch.h"

#include <algorithm>

namespace cairn::plugin {
namespace {

/// One bit for each element of a request. Counting alone would let an overlap hide a gap.
class Coverage {
 public:
  explicit Coverage(int64_t count) : words_(static_cast<size_t>((count + 63) / 64)) {}

  /// False if any of these elements was marked before.
  bool mark(int64_t begin, int64_t count) {
    for (const int64_t end = begin + count; begin < end;) {
      const int64_t bits = std::min(64 - (begin % 64), end - begin);
      const uint64_t mask = (UINT64_MAX >> (64 - bits)) << (begin % 64);
      uint64_t& word = words_[static_cast<size_t>(begin / 64)];
      if ((word & mask) != 0) return false;
      word |= mask;
      begin += bits;
    }
    return true;
  }

 private:
  std::vector<uint64_t> words_;
};

[[noreturn]] void refuse_coverage(const std::string& tensor, const std::string& reason) {
  throw Error(CAIRN_DAMAGED, "the stored slices of " + tensor + " " + reason + "; use another checkpoint");
}

}  // namespace

void ReadBatch::add(const std::string& tensor, Dtype dtype, const Slice& wanted, void* destination,
                    std::span<const StoredSlice> stored) {
  const auto bytes = [&](int64_t elements) { return static_cast<uint64_t>(elements) * element_size(dtype); };
  const bool may_overlap = stored.size() > 1;
  Coverage coverage(may_overlap ? wanted.count() : 0);
  int64_t missing = wanted.count();
  for (const StoredSlice& from : stored) {
    for_each_shared_run(from.slice, wanted, [&](const Run& run) {
      if (may_overlap && !coverage.mark(run.second, run.count))
        refuse_coverage(tensor, "overlap, in " + from.file->path());
      missing -= run.count;
      add_range(from.file, {from.offset + bytes(run.first), bytes(run.count),
                            static_cast<char*>(destination) + bytes(run.second)});
    });
  }
  if (missing > 0) refuse_coverage(tensor, "leave a gap of " + std::to_string(missing) + " elements");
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
