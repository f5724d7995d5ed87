// Floats of eight bits or fewer. The shipped plugins and the host share this header, and it is not installed.
#pragma once

#include <cstdint>

#include "cairn/dtype.hpp"

namespace cairn {

/// Cairn stores, compresses and compares these as bytes, and never converts them.
constexpr bool is_small_float(Dtype dtype) {
  return dtype.code >= CAIRN_FLOAT8_E4M3FN && dtype.code <= CAIRN_FLOAT4_E2M1FN;
}

/// Whether it came with version 1.3 of the plugin ABI, and format 4 of the manifest.
constexpr bool is_later_dtype(Dtype dtype) {
  return is_small_float(dtype) && dtype.code != CAIRN_FLOAT8_E4M3FN && dtype.code != CAIRN_FLOAT8_E5M2;
}

/// The bits of one value, which for a packed dtype are fewer than those of an element.
constexpr int64_t value_bits(Dtype dtype) {
  if (dtype.code == CAIRN_FLOAT6_E2M3FN || dtype.code == CAIRN_FLOAT6_E3M2FN) return 6;
  return dtype.code == CAIRN_FLOAT4_E2M1FN ? 4 : dtype.bits;
}

constexpr bool is_packed(Dtype dtype) { return value_bits(dtype) != dtype.bits; }

}  // namespace cairn
