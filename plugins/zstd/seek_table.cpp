#include "zstd/seek_table.h"

#include <zstd.h>

#include "encoding/little_endian.h"

namespace cairn::plugin {
namespace {

// Opening: magic, size of the rest. Entry: stored size, plain size, perhaps a checksum.
// Footer: number of frames, one byte of flags, magic. All but the flags are u32.
constexpr uint32_t kOpeningMagic = 0x184D2A5E;
constexpr uint32_t kFooterMagic = 0x8F92EAB1;
constexpr uint64_t kOpeningSize = 8;
constexpr uint64_t kEntrySize = 8;
constexpr uint64_t kFooterSize = 9;
constexpr uint8_t kHasChecksums = 0x80;
constexpr uint8_t kReservedFlags = 0x7C;

// A reader needs a frame in memory whole. The limit is far above what Cairn writes.
constexpr uint64_t kMaxFrameSize = uint64_t{64} << 20;
constexpr uint64_t kMaxFrames = uint64_t{1} << 22;
// The best that zstd can do is 4 bytes for a block of one repeated byte.
constexpr uint64_t kMaxRatio = ZSTD_BLOCKSIZE_MAX / 4;

[[noreturn]] void refuse(const Decoder& stored, const std::string& reason) {
  throw Error(CAIRN_DAMAGED, stored.path() + " has a bad seek table: " + reason + "; download or copy it again");
}

std::string read_footer(const Decoder& stored) {
  if (stored.size() >= kOpeningSize + kFooterSize) {
    std::string footer = stored.bytes(stored.size() - kFooterSize, kFooterSize);
    if (little_endian_at<uint32_t>(footer, 5) == kFooterMagic) return footer;
  }
  refuse_lfs_pointer(stored);
  throw Error(CAIRN_DAMAGED, stored.path() + " does not end in a zstd seek table: either it is truncated, so copy it " +
                                 "again, or another tool compressed it, so run `zstd -d` on it");
}

}  // namespace

FrameIndex read_seek_table(const Decoder& stored) {
  const std::string footer = read_footer(stored);
  const uint64_t frames = little_endian_at<uint32_t>(footer, 0);
  const auto flags = static_cast<uint8_t>(footer[4]);
  if ((flags & kReservedFlags) != 0) refuse(stored, "it has unknown flags");
  const uint64_t entry_size = kEntrySize + ((flags & kHasChecksums) != 0 ? sizeof(uint32_t) : 0);
  const uint64_t table_size = kOpeningSize + (frames * entry_size) + kFooterSize;
  if (frames > kMaxFrames || table_size > stored.size()) refuse(stored, "it lists too many frames");

  const std::string bytes = stored.bytes(stored.size() - table_size, table_size);
  if (little_endian_at<uint32_t>(bytes, 0) != kOpeningMagic ||
      little_endian_at<uint32_t>(bytes, 4) != table_size - kOpeningSize) {
    refuse(stored, "its two ends disagree");
  }

  FrameIndex table;
  for (uint64_t frame = 0; frame < frames; ++frame) {
    const uint64_t entry = kOpeningSize + (frame * entry_size);
    const uint64_t stored_size = little_endian_at<uint32_t>(bytes, entry);
    const uint64_t plain_size = little_endian_at<uint32_t>(bytes, entry + 4);
    if (plain_size > kMaxFrameSize || stored_size > ZSTD_compressBound(kMaxFrameSize)) {
      refuse(stored, "a frame is larger than the limit of " + std::to_string(kMaxFrameSize) + " bytes");
    }
    if (plain_size > stored_size * kMaxRatio) refuse(stored, "a frame is too short to hold what it claims");
    table.add_frame(stored_size, plain_size);
  }
  if (table.plain_start(frames) > kMaxPlainSize) refuse(stored, "it would decompress to more than the limit of 1 TiB");
  if (table.stored_start(frames) != stored.size() - table_size) refuse(stored, "its frames do not fill the file");
  return table;
}

std::string encode_seek_table(const FrameIndex& index) {
  index.check_not_too_large();
  std::string bytes;
  const auto append = [&](uint64_t value) { append_little_endian(bytes, static_cast<uint32_t>(value)); };
  append(kOpeningMagic);
  append((index.frame_count() * kEntrySize) + kFooterSize);
  for (size_t frame = 0; frame < index.frame_count(); ++frame) {
    append(index.stored_size(frame));
    append(index.plain_size(frame));
  }
  append(index.frame_count());
  bytes += '\0';  // no checksums here: each frame has its own
  append(kFooterMagic);
  return bytes;
}

}  // namespace cairn::plugin
