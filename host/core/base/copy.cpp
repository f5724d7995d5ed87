#include "base/copy.h"

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <cstdint>
#include <cstring>

namespace cairn {

// Memory bandwidth is the limit here, so the vector width that every CPU has is enough.
void copy_out(std::byte* destination, const std::byte* source, size_t count) {
  namespace hn = hwy::HWY_NAMESPACE;
  constexpr size_t kCacheLine = 64;
  constexpr size_t kLeastStreamed = 8 << 10;
  if (count < kLeastStreamed) {
    std::memcpy(destination, source, count);
    return;
  }
  const auto* const from = reinterpret_cast<const uint8_t*>(source);
  auto* const to = reinterpret_cast<uint8_t*>(destination);
  const size_t head = -reinterpret_cast<uintptr_t>(to) % kCacheLine;
  const size_t tail = count - ((count - head) % kCacheLine);
  const hn::CappedTag<uint8_t, kCacheLine> tag;
  std::memcpy(to, from, head);
  for (size_t line = head; line < tail; line += kCacheLine) {
    HWY_UNROLL(4)
    for (size_t i = 0; i < kCacheLine; i += hn::Lanes(tag))
      hn::Stream(hn::LoadU(tag, from + line + i), tag, to + line + i);
  }
  std::memcpy(to + tail, from + tail, count - tail);
  hwy::FlushStream();
}

}  // namespace cairn
