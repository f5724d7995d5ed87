// Include this before Highway, which compiles a file once for each instruction set that is not left out here.
#pragma once

#include <bit>

// SSSE3, and all that came after AVX3_DL, add nothing that the loops use, only build time.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | (HWY_AVX3_DL - 1))

static_assert(std::endian::native == std::endian::little, "lanes and mask words are stored as they lie in memory");
