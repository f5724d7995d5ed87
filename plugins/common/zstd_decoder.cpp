#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "common/seek_table.h"
#include "common/seekable_zstd.h"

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

class ZstdDecoder final : public Decoder {
 public:
  ZstdDecoder(Host host, std::unique_ptr<Decoder> stored)
      : host_(host), stored_(std::move(stored)), table_(SeekTable::read(*stored_)) {}

  std::string path() const override { return stored_->path(); }
  uint64_t size() const override { return table_.plain_start(table_.frame_count()); }

  void read(std::span<const Range> ranges) const override {
    const std::vector<Stretch> stretches = into_stretches(by_frame(ranges));
    host_.parallel_for(stretches.size(), [&](uint64_t i) { read_stretch(stretches[i]); });
  }

 private:
  std::map<size_t, std::vector<Range>> by_frame(std::span<const Range> ranges) const {
    std::map<size_t, std::vector<Range>> frames;
    for (const Range& range : ranges) {
      if (range.offset > size() || range.count > size() - range.offset) {
        throw Error(CAIRN_DAMAGED, path() + " ends before the bytes that are needed; download or copy it again");
      }
      for (uint64_t done = 0; done < range.count;) {
        const uint64_t offset = range.offset + done;
        const size_t frame = table_.frame_at(offset);
        const uint64_t count = std::min(range.count - done, table_.plain_start(frame + 1) - offset);
        frames[frame].push_back(
            {offset - table_.plain_start(frame), count, static_cast<char*>(range.destination) + done});
        done += count;
      }
    }
    return frames;
  }

  std::vector<Stretch> into_stretches(std::map<size_t, std::vector<Range>> frames) const {
    const auto continues = [&](const Stretch& stretch, size_t frame) {
      const size_t first = stretch.front().frame;
      return frame == stretch.back().frame + 1 &&
             table_.plain_start(frame) - table_.plain_start(first) < kStretchSize &&
             table_.stored_start(frame) - table_.stored_start(first) < kStretchSize;
    };
    std::vector<Stretch> stretches;
    for (auto& [frame, ranges] : frames) {
      if (stretches.empty() || !continues(stretches.back(), frame)) stretches.emplace_back();
      stretches.back().push_back({frame, std::move(ranges)});
    }
    return stretches;
  }

  void read_stretch(const Stretch& stretch) const {
    const uint64_t start = table_.stored_start(stretch.front().frame);
    const std::string stored = stored_->bytes(start, table_.stored_start(stretch.back().frame + 1) - start);
    std::string plain;
    for (const auto& [frame, ranges] : stretch) {
      const uint64_t offset = table_.stored_start(frame);
      const Bytes compressed = Bytes(stored).substr(offset - start, table_.stored_start(frame + 1) - offset);
      const uint64_t plain_size = table_.plain_start(frame + 1) - table_.plain_start(frame);
      if (ranges.size() == 1 && ranges[0].count == plain_size) {
        decompress(frame, compressed, ranges[0].destination, plain_size);
        continue;
      }
      plain.resize(plain_size);
      decompress(frame, compressed, plain.data(), plain_size);
      for (const Range& range : ranges) std::memcpy(range.destination, plain.data() + range.offset, range.count);
    }
  }

  void decompress(size_t frame, Bytes compressed, void* plain, uint64_t plain_size) const {
    const size_t result = ZSTD_decompress(plain, plain_size, compressed.data(), compressed.size());
    if (result == plain_size) return;
    const char* reason = ZSTD_isError(result) != 0 ? ZSTD_getErrorName(result) : "shorter than the seek table says";
    throw Error(CAIRN_DAMAGED, path() + " is damaged in frame " + std::to_string(frame) + " (" + reason +
                                   "); download or copy it again");
  }

  Host host_;
  std::unique_ptr<Decoder> stored_;
  SeekTable table_;
};

}  // namespace

std::unique_ptr<Decoder> zstd_decoder(Host host, std::unique_ptr<Decoder> stored) {
  return std::make_unique<ZstdDecoder>(host, std::move(stored));
}

}  // namespace cairn::plugin
