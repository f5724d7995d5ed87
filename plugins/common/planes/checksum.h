#pragma once

#include <cstddef>
#include <cstdint>

namespace cairn::plugin::planes {

/// XXH3, of 64 bits and with no seed.
uint64_t checksum(const void* data, size_t count);

/// The same, for CPUs that have AVX2. Only x86 builds define it.
uint64_t checksum_avx2(const void* data, size_t count);

}  // namespace cairn::plugin::planes
