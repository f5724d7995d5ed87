// The table that ends a file in zstd's seekable format. It is a skippable frame, so other decoders pass over it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/encoding.h"

namespace cairn::plugin {

/// Where each frame starts, in the stored file and in its plain bytes.
class SeekTable {
 public:
  /// A reader needs a frame in memory whole. The limit is far above what Cairn writes.
  static constexpr uint64_t kMaxFrameSize = uint64_t{64} << 20;

  /// Throws CAIRN_DAMAGED unless the frames fill the file and each is of a sane size.
  static SeekTable read(const Decoder& stored);
  std::string encode() const;

  void add_frame(uint64_t stored_size, uint64_t plain_size);

  size_t frame_count() const { return plain_starts_.size() - 1; }
  /// These two take frame_count() too, and then give the end of the last frame.
  uint64_t stored_start(size_t frame) const { return stored_starts_[frame]; }
  uint64_t plain_start(size_t frame) const { return plain_starts_[frame]; }
  /// The frame that has the plain byte at `offset`.
  size_t frame_at(uint64_t offset) const;

 private:
  std::vector<uint64_t> stored_starts_{0};
  std::vector<uint64_t> plain_starts_{0};
};

}  // namespace cairn::plugin
