// Files made of frames that decode independently, so that any range of plain bytes can be read.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "cairn/plugin/host.hpp"
#include "encoding/encoding.h"

namespace cairn::plugin {

/// The most bytes that a compressed file may decompress to.
inline constexpr uint64_t kMaxPlainSize = uint64_t{1} << 40;

/// Where each frame starts, in the stored file and in its plain bytes.
class FrameIndex {
 public:
  explicit FrameIndex(uint64_t first_stored_start = 0) : stored_starts_{first_stored_start} {}

  void add_frame(uint64_t stored_size, uint64_t plain_size);

  size_t frame_count() const { return plain_starts_.size() - 1; }
  /// With frame_count() as the frame, stored_start and plain_start give the end of the last frame.
  uint64_t stored_start(size_t frame) const { return stored_starts_[frame]; }
  uint64_t plain_start(size_t frame) const { return plain_starts_[frame]; }
  uint64_t stored_size(size_t frame) const { return stored_start(frame + 1) - stored_start(frame); }
  uint64_t plain_size(size_t frame) const { return plain_start(frame + 1) - plain_start(frame); }
  /// The frame that has the plain byte at `offset`.
  size_t frame_at(uint64_t offset) const;
  /// For writers, so that they make no file that a reader would refuse.
  void check_not_too_large() const;

 private:
  std::vector<uint64_t> stored_starts_;
  std::vector<uint64_t> plain_starts_{0};
};

/// A frame that has been read, and the buffer for its plain bytes.
struct StoredFrame {
  size_t number;
  Bytes stored;
  std::span<char> plain;
};

/// Fills the plain bytes of a few MiB of frames. Several threads call it at once.
using DecodeFrames = std::function<void(std::span<const StoredFrame>)>;

/// Does the work of Decoder::read, in parallel. It reads each block and decodes each frame that is needed once.
void read_frames(Host host, const Decoder& stored, const FrameIndex& index, std::span<const Range> ranges,
                 const DecodeFrames& decode);

}  // namespace cairn::plugin
