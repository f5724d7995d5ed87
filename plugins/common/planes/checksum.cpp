#include "common/planes/checksum.h"

#include <xxhash.h>

namespace cairn::plugin::planes {

uint64_t checksum(const void* data, size_t count) {
#ifdef CAIRN_HAS_AVX2_CHECKSUM
  if (__builtin_cpu_supports("avx2")) return checksum_avx2(data, count);
#endif
  return XXH3_64bits(data, count);
}

}  // namespace cairn::plugin::planes
