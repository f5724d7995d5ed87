// One byte plane of a chunk, in whichever coding suits its values.
#pragma once

#include <array>
#include <cstdint>

#include "common/planes/contents.h"
#include "common/planes/stream.h"

namespace cairn::plugin::planes {

/// Room for any plane, with its padding.
struct alignas(64) PlaneBuffer : std::array<uint8_t, kPlaneSize> {};

/// A stored plane takes at most this much more than its values.
inline constexpr size_t kPlaneOverhead = 16;

/// Holds the buffers for one plane at a time.
class PlaneCoder {
 public:
  /// Stores the first `count` values, and may overwrite the others.
  void write(PlaneBuffer& plane, size_t count, Output& output);
  /// Gives `count` values, which lie either in the input or in `room`.
  const uint8_t* read(Input& input, size_t count, PlaneBuffer& room);

 private:
  struct Narrowing;

  /// False, with nothing written, if too many values lie outside the window.
  bool write_narrow(PlaneBuffer& plane, size_t count, const Narrowing& narrowing, Output& output);
  void read_narrow(Input& input, size_t count, unsigned bits, PlaneBuffer& room);

  PlaneBuffer codes_;
  PlaneBuffer escapes_;
};

}  // namespace cairn::plugin::planes
