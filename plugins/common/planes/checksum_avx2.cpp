// Packaged builds of xxHash stop at SSE2, so this file compiles its inline form with -mavx2. It must include
// no C++ library code: the linker could pick this file's copy of an inline function for every CPU.

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/planes/checksum.h"

namespace cairn::plugin::planes {

void Checksum::add_with_avx2(const void* data, size_t count) {
  XXH3_64bits_update(reinterpret_cast<XXH3_state_t*>(state_), data, count);
}

}  // namespace cairn::plugin::planes
