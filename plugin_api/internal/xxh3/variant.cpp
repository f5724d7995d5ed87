// Compiled once for each instruction set. It must include no C++ library code: the linker could pick this
// file's copy of an inline function for every CPU.
#include "variant.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace cairn::xxh3 {

const Variant CAIRN_XXH3_VARIANT{
    [](const void* data, size_t count, uint64_t seed) -> uint64_t { return XXH3_64bits_withSeed(data, count, seed); },
    [](void* state, const void* data, size_t count) {
      XXH3_64bits_update(static_cast<XXH3_state_t*>(state), data, count);
    }};

}  // namespace cairn::xxh3
