#include "encoding/frames.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <utility>

namespace cairn::plugin {
namespace {

// Frames straddle the host's blocks, so reading them one by one would read most blocks twice.
constexpr uint64_t kStretchSize = uint64_t{4} << 20;

/// What is wanted from one frame, with offsets from the start of its plain bytes.
struct Wanted {
  size_t frame;
  std::vector<Range> ranges;
};

/// Adjacent frames, which one task reads at once.
using Stretch = std::vector<Wanted>;

std::map<size_t, std::vector<Range>> by_frame(const Decoder& stored, const FrameIndex& index,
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

std::vector<Stretch> into_stretches(const FrameIndex& index, std::map<size_t, std::vector<Range>> frames) {
  const auto continues = [&](const Stretch& stretch, size_t frame) {
    const size_t first = stretch.front().frame;
    return frame == stretch.back().frame + 1 && index.plain_start(frame) - index.plain_start(first) < kStretchSize &&
           index.stored_start(frame) - index.stored_start(first) < kStretchSize;
  };
  std::vector<Stretch> stretches;
  for (auto& [frame, ranges] : frames) {
    if (stretches.empty() || !continues(stretches.back(), frame)) stretches.emplace_back();
    stretches.back().push_back({frame, std::move(ranges)});
  }
  return stretches;
}

void read_stretch(const Decoder& stored, const FrameIndex& index, const Stretch& stretch, const DecodeFrames& decode) {
  const uint64_t start = index.stored_start(stretch.front().frame);
  std::unique_ptr<char[]> room;
  const Bytes bytes = stored.borrow(start, index.stored_start(stretch.back().frame + 1) - start, room);

  // A frame that is wanted whole is decoded straight to its destination, and any other to a spare.
  std::vector<std::unique_ptr<char[]>> spares(stretch.size());
  std::vector<StoredFrame> frames;
  for (size_t i = 0; i < stretch.size(); ++i) {
    const auto& [frame, ranges] = stretch[i];
    const uint64_t size = index.plain_size(frame);
    if (ranges.size() != 1 || ranges[0].count != size) spares[i] = std::make_unique_for_overwrite<char[]>(size);
    frames.push_back({frame,
                      bytes.substr(index.stored_start(frame) - start, index.stored_size(frame)),
                      {spares[i] ? spares[i].get() : static_cast<char*>(ranges[0].destination), size}});
  }
  decode(frames);
  for (size_t i = 0; i < stretch.size(); ++i) {
    if (!spares[i]) continue;
    for (const Range& range : stretch[i].ranges) {
      std::memcpy(range.destination, spares[i].get() + range.offset, range.count);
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
  const std::vector<Stretch> stretches = into_stretches(index, by_frame(stored, index, ranges));
  host.parallel_for(stretches.size(), [&](uint64_t i) { read_stretch(stored, index, stretches[i], decode); });
}

}  // namespace cairn::plugin
