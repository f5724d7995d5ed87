// One byte plane of a chunk, in whichever coding suits its values.
#pragma once

#include <cstdint>

#include "planes/codes.h"
#include "planes/contents.h"
#include "planes/scratch.h"
#include "planes/strand.h"

namespace cairn::plugin::planes {

/// Room for any plane, with its padding.
using PlaneBuffer = Scratch<kPlaneSize>;

/// A stored plane takes at most this much more than its values.
inline constexpr size_t kPlaneOverhead = 16;

/// Holds the buffers for writing one plane at a time.
class PlaneWriter {
 public:
  /// Stores the first `count` values, and may overwrite the others.
  void write(PlaneBuffer& plane, size_t count, Output& output);

 private:
  // Each is false, with nothing written, if too many values would escape.
  bool write_flags(PlaneBuffer& plane, size_t count, uint8_t common, Output& output);
  bool write_nibbles(PlaneBuffer& plane, size_t count, Window window, Output& output);
  bool write_grouped(PlaneBuffer& plane, size_t count, const Groups& groups, Output& output);

  Values find_escapes(const PlaneBuffer& plane, const PlaneBuffer& keys, size_t count, Window window);
  void write_codes(const PlaneBuffer& keys, size_t count, Window window, unsigned bits, Values escapes, Output& output);

  PlaneBuffer keys_;
  PlaneBuffer places_;
  PlaneBuffer codes_;
  PlaneBuffer escapes_;
};

/// Gives a stored plane's values a tile at a time, so that they reach their elements in the first-level cache.
class PlaneReader {
 public:
  static constexpr size_t kTileSize = 1024;

  /// Starts on the next plane of the input, which must outlive the reading.
  void open(Input& input, size_t count);
  /// The next `count` values: kTileSize, or all that are left. They are valid until the next call.
  const uint8_t* next_tile(size_t count);
  /// Throws Malformed if the tiles have not used all that was stored.
  void close() const;

 private:
  void read_codes(Input& input, size_t count);
  unsigned code_bits() const;

  uint8_t coding_;
  uint8_t lowest_;
  uint8_t marker_;  // what an escape unpacks to
  EvensByPlace evens_;
  // These three move on as tiles are taken.
  const uint8_t* codes_;
  const uint8_t* places_;
  Values escapes_;

  Scratch<kTileSize> tile_;
  PlaneBuffer codes_buffer_;
  PlaneBuffer escapes_buffer_;
};

}  // namespace cairn::plugin::planes
