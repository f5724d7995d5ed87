#include "encoding/frames.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <utility>

namespace cairn::plugin {
namespace {

// Frames straddle the host's blocks, so reading them one by one would read most blocks twice.
constexpr uint64_t kFrameBatchSize = uint64_t{4} << 20;

/// What is wanted from one frame, with offsets from the start of its plain bytes.
struct FrameRequest {
  size_t frame;
  std::vector<Range> ranges;
};

/// Adjacent frames, which one task reads at once.
using FrameBatch = std::vector<FrameRequest>;

std::map<size_t, std::vector<Range>> ranges_by_frame(const Decoder& stored, const FrameIndex& index,
                                                     std::span<const Range> ranges) {
  const uint64_t size = index.plain_start(index.frame_count());
  std::map<size_t, std::vector<Range>> frames;
  for (const Range& range : ranges) {
    if (range.offset > size || range.count > size - range.offset) {
      throw Error(CAIRN_DAMAGED, stored.path() + " ends before the bytes that are needed; download or copy it again");
    }
    for (uint64_t done = 0; done < range.count;) {
      const uint64_t offset = range.offset + done;
      const size_t frame = index.frame_at(offset);
      const uint64_t count = std::min(range.count - done, index.plain_start(frame + 1) - offset);
      frames[frame].push_back({offset - index.plain_start(frame), count, static_cast<char*>(range.destination) + done});
      done += count;
    }
  }
  return frames;
}

std::vector<FrameBatch> into_batches(const FrameIndex& index, std::map<size_t, std::vector<Range>> frames) {
  const auto continues = [&](const FrameBatch& batch, size_t frame) {
    const size_t first = batch.front().frame;
    return frame == batch.back().frame + 1 && index.plain_start(frame) - index.plain_start(first) < kFrameBatchSize &&
           index.stored_start(frame) - index.stored_start(first) < kFrameBatchSize;
  };
  std::vector<FrameBatch> batches;
  for (auto& [frame, ranges] : frames) {
    if (batches.empty() || !continues(batches.back(), frame)) batches.emplace_back();
    batches.back().push_back({frame, std::move(ranges)});
  }
  return batches;
}

void read_frame_batch(const Decoder& stored, const FrameIndex& index, const FrameBatch& batch,
                      const DecodeFrames& decode) {
  const uint64_t start = index.stored_start(batch.front().frame);
  std::unique_ptr<char[]> buffer;
  const Bytes bytes = stored.borrow(start, index.stored_start(batch.back().frame + 1) - start, buffer);

  // A frame that is wanted whole is decoded straight to its destination. Any other goes through a temporary.
  std::vector<std::unique_ptr<char[]>> temporaries(batch.size());
  std::vector<StoredFrame> frames;
  for (size_t i = 0; i < batch.size(); ++i) {
    const auto& [frame, ranges] = batch[i];
    const uint64_t size = index.plain_size(frame);
    if (ranges.size() != 1 || ranges[0].count != size) temporaries[i] = std::make_unique_for_overwrite<char[]>(size);
    frames.push_back({frame,
                      bytes.substr(index.stored_start(frame) - start, index.stored_size(frame)),
                      {temporaries[i] ? temporaries[i].get() : static_cast<char*>(ranges[0].destination), size}});
  }
  decode(frames);
  for (size_t i = 0; i < batch.size(); ++i) {
    if (!temporaries[i]) continue;
    for (const Range& range : batch[i].ranges) {
      std::memcpy(range.destination, temporaries[i].get() + range.offset, range.count);
    }
  }
}

}  // namespace

void FrameIndex::add_frame(uint64_t stored_size, uint64_t plain_size) {
  stored_starts_.push_back(stored_starts_.back() + stored_size);
  plain_starts_.push_back(plain_starts_.back() + plain_size);
}

size_t FrameIndex::frame_at(uint64_t offset) const {
  return static_cast<size_t>(std::ranges::upper_bound(plain_starts_, offset) - plain_starts_.begin()) - 1;
}

void FrameIndex::check_not_too_large() const {
  if (plain_starts_.back() <= kMaxPlainSize) return;
  throw Error(CAIRN_INVALID, "a file of more than 1 TiB cannot be compressed; lower `max_shard_size`");
}

void read_frames(Host host, const Decoder& stored, const FrameIndex& index, std::span<const Range> ranges,
                 const DecodeFrames& decode) {
  const std::vector<FrameBatch> batches = into_batches(index, ranges_by_frame(stored, index, ranges));
  host.parallel_for(batches.size(), [&](uint64_t i) { read_frame_batch(stored, index, batches[i], decode); });
}

}  // namespace cairn::plugin
