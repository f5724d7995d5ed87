#include "xxh3/xxh3.h"

// Inline here too, so that this file and the variants agree on the state's layout.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <new>

#include "variant.h"

namespace cairn {
namespace {

const xxh3::Variant& best() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return xxh3::avx512f;
  if (__builtin_cpu_supports("avx2")) return xxh3::avx2;
#endif
  return xxh3::baseline;
}

}  // namespace

uint64_t Xxh3::of(const void* data, size_t count, uint64_t seed) { return best().of(data, count, seed); }

Xxh3::Xxh3() {
  static_assert(sizeof(XXH3_state_t) <= sizeof state_ && alignof(XXH3_state_t) <= alignof(Xxh3));
  XXH3_64bits_reset(new (state_) XXH3_state_t);
}

void Xxh3::add(const void* data, size_t count) { best().add(state_, data, count); }

uint64_t Xxh3::value() const { return XXH3_64bits_digest(reinterpret_cast<const XXH3_state_t*>(state_)); }

}  // namespace cairn
