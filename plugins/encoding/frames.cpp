#include "encoding/frames.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

namespace cairn::plugin {
namespace {

/// The host reads and verifies whole blocks of this size.
constexpr uint64_t kHostBlockSize = uint64_t{1} << 20;
/// About how many stored bytes one task reads, and how many plain bytes one task decodes.
constexpr uint64_t kFrameBatchSize = 4 * kHostBlockSize;

/// What is wanted from one frame, with offsets from the start of its plain bytes.
struct FrameRequest {
  size_t frame;
  std::vector<Range> ranges;
};

/// Stored bytes that one task reads, and the frames that lie in them wholly or in part. No two have a block in common.
struct Stretch {
  uint64_t begin;
  uint64_t end;
  std::span<const FrameRequest> requests;
};

struct FetchedFrame {
  const FrameRequest* request;
  Bytes stored;
};

/// Puts together the frames that lie in several stretches, so that no task waits for another or reads its blocks.
class DividedFrames {
 public:
  /// Gives the whole frame to whoever adds its last missing piece, and null to the others.
  std::unique_ptr<char[]> add(size_t frame, uint64_t size, uint64_t offset, Bytes piece) {
    const std::scoped_lock lock(mutex_);
    Partial& partial = partials_[frame];
    if (!partial.bytes) partial.bytes = std::make_unique_for_overwrite<char[]>(size);
    partial.filled += piece.copy(partial.bytes.get() + offset, piece.size());
    return partial.filled == size ? std::move(partials_.extract(frame).mapped().bytes) : nullptr;
  }

 private:
  struct Partial {
    std::unique_ptr<char[]> bytes;
    uint64_t filled = 0;
  };

  std::mutex mutex_;
  std::map<size_t, Partial> partials_;
};

std::vector<FrameRequest> requests_by_frame(const Decoder& stored, const FrameIndex& index,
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
  std::vector<FrameRequest> requests;
  requests.reserve(frames.size());
  for (auto& [frame, own] : frames) requests.push_back({frame, std::move(own)});
  return requests;
}

std::vector<Stretch> into_stretches(const FrameIndex& index, std::span<const FrameRequest> requests) {
  const auto continues = [](const Stretch& stretch, uint64_t offset) {
    return offset / kFrameBatchSize == stretch.begin / kFrameBatchSize &&
           offset / kHostBlockSize == stretch.end / kHostBlockSize;
  };
  std::vector<Stretch> stretches;
  for (const FrameRequest& request : requests) {
    const uint64_t end = index.stored_start(request.frame + 1);
    for (uint64_t offset = index.stored_start(request.frame);; offset = stretches.back().end) {
      if (stretches.empty() || !continues(stretches.back(), offset))
        stretches.push_back({offset, offset, {&request, 0}});
      Stretch& stretch = stretches.back();
      stretch.end = std::min(end, ((offset / kFrameBatchSize) + 1) * kFrameBatchSize);
      stretch.requests = {stretch.requests.data(), stretch.requests.size() + 1};
      if (stretch.end == end) break;
    }
  }
  return stretches;
}

/// A few stored bytes can hold very many plain ones, as in a delta.
std::vector<std::span<const FetchedFrame>> into_batches(const FrameIndex& index, std::span<const FetchedFrame> frames) {
  std::vector<std::span<const FetchedFrame>> batches;
  while (!frames.empty()) {
    size_t count = 0;
    for (uint64_t size = 0; count < frames.size() && size < kFrameBatchSize; ++count) {
      size += index.plain_size(frames[count].request->frame);
    }
    batches.push_back(frames.first(count));
    frames = frames.subspan(count);
  }
  return batches;
}

void decode_batch(const FrameIndex& index, std::span<const FetchedFrame> batch, const DecodeFrames& decode) {
  // A frame that is wanted whole is decoded straight to its destination. Any other goes through a temporary.
  std::vector<std::unique_ptr<char[]>> temporaries(batch.size());
  std::vector<StoredFrame> frames;
  for (size_t i = 0; i < batch.size(); ++i) {
    const auto& [frame, ranges] = *batch[i].request;
    const uint64_t size = index.plain_size(frame);
    if (ranges.size() != 1 || ranges[0].count != size) temporaries[i] = std::make_unique_for_overwrite<char[]>(size);
    frames.push_back({frame,
                      batch[i].stored,
                      {temporaries[i] ? temporaries[i].get() : static_cast<char*>(ranges[0].destination), size}});
  }
  decode(frames);
  for (size_t i = 0; i < batch.size(); ++i) {
    if (!temporaries[i]) continue;
    for (const Range& range : batch[i].request->ranges) {
      std::memcpy(range.destination, temporaries[i].get() + range.offset, range.count);
    }
  }
}

/// The frames that are whole once a stretch has been read. Their bytes lie in `buffers`, or in `stored` itself.
std::vector<FetchedFrame> fetch(const Decoder& stored, const FrameIndex& index, const Stretch& stretch,
                                DividedFrames& divided, std::vector<std::unique_ptr<char[]>>& buffers) {
  const Bytes bytes = stored.borrow(stretch.begin, stretch.end - stretch.begin, buffers.emplace_back());
  std::vector<FetchedFrame> frames;
  for (const FrameRequest& request : stretch.requests) {
    const uint64_t start = index.stored_start(request.frame);
    const uint64_t size = index.stored_size(request.frame);
    const uint64_t begin = std::max(start, stretch.begin);
    const Bytes piece = bytes.substr(begin - stretch.begin, start + size - begin);
    if (piece.size() == size) {
      frames.push_back({&request, piece});
    } else if (std::unique_ptr<char[]> whole = divided.add(request.frame, size, begin - start, piece)) {
      frames.push_back({&request, {buffers.emplace_back(std::move(whole)).get(), size}});
    }
  }
  return frames;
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
  const std::vector<FrameRequest> requests = requests_by_frame(stored, index, ranges);
  const std::vector<Stretch> stretches = into_stretches(index, requests);
  DividedFrames divided;
  host.parallel_for(stretches.size(), [&](uint64_t stretch) {
    std::vector<std::unique_ptr<char[]>> buffers;
    const std::vector<FetchedFrame> frames = fetch(stored, index, stretches[stretch], divided, buffers);
    const std::vector<std::span<const FetchedFrame>> batches = into_batches(index, frames);
    host.parallel_for(batches.size(), [&](uint64_t batch) { decode_batch(index, batches[batch], decode); });
  });
}

}  // namespace cairn::plugin
