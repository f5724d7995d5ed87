// The two ends of a planes file: its signature, and the table of its regions and chunks.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "encoding/frames.h"
#include "planes/chunk.h"

namespace cairn::plugin::planes {

/// Starts and ends a file. The last character is the format's version.
inline constexpr Bytes kSignature = "CAIRNPL1";

struct ChunkEntry {
  ChunkStart start;
  Form form = Form::whole;
  uint64_t checksum = 0;
};

struct Table {
  Contents contents;
  std::vector<ChunkEntry> chunks;
  FrameIndex index{kSignature.size()};  ///< a frame for each chunk

  /// Throws CAIRN_DAMAGED unless the chunks fill the file and the regions, and each is of a sane size.
  static Table read(const Decoder& stored);
  /// The bytes that follow the chunks in a file.
  std::string encode() const;

  void add_chunk(const ChunkEntry& chunk, uint64_t stored_size);
};

}  // namespace cairn::plugin::planes
