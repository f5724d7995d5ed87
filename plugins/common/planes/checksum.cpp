#include "common/planes/checksum.h"

// Inline here too, so that this file and checksum_avx2.cpp agree on the state's layout.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <new>

namespace cairn::plugin::planes {

Checksum::Checksum() {
  static_assert(sizeof(XXH3_state_t) <= sizeof state_ && alignof(XXH3_state_t) <= alignof(Checksum));
  XXH3_64bits_reset(new (state_) XXH3_state_t);
}

uint64_t Checksum::of(const void* data, size_t count) {
  Checksum checksum;
  checksum.add(data, count);
  return checksum.value();
}

void Checksum::add(const void* data, size_t count) {
#ifdef CAIRN_HAS_AVX2_CHECKSUM
  if (__builtin_cpu_supports("avx2")) return add_with_avx2(data, count);
#endif
  XXH3_64bits_update(reinterpret_cast<XXH3_state_t*>(state_), data, count);
}

uint64_t Checksum::value() const { return XXH3_64bits_digest(reinterpret_cast<const XXH3_state_t*>(state_)); }

}  // namespace cairn::plugin::planes
