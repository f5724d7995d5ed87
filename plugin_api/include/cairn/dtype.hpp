// Element types, for C++ plugins and the host alike.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "cairn/plugin.h"

constexpr bool operator==(cairn_dtype a, cairn_dtype b) { return a.code == b.code && a.bits == b.bits; }

namespace cairn {

using Dtype = cairn_dtype;

inline constexpr Dtype kFloat16{CAIRN_FLOAT, 16};
inline constexpr Dtype kBfloat16{CAIRN_BFLOAT, 16};
inline constexpr Dtype kFloat32{CAIRN_FLOAT, 32};
inline constexpr Dtype kFloat64{CAIRN_FLOAT, 64};

struct NamedDtype {
  Dtype dtype;
  std::string_view name;
};

/// Every dtype that a catalog may hold, under PyTorch's name for it. PyTorch has no 6-bit floats.
inline constexpr std::array<NamedDtype, 22> kDtypes{{
    {kFloat32, "float32"},
    {kBfloat16, "bfloat16"},
    {kFloat16, "float16"},
    {kFloat64, "float64"},
    {{CAIRN_FLOAT8_E4M3FN, 8}, "float8_e4m3fn"},
    {{CAIRN_FLOAT8_E5M2, 8}, "float8_e5m2"},
    {{CAIRN_COMPLEX, 64}, "complex64"},
    {{CAIRN_INT, 8}, "int8"},
    {{CAIRN_INT, 16}, "int16"},
    {{CAIRN_INT, 32}, "int32"},
    {{CAIRN_INT, 64}, "int64"},
    {{CAIRN_UINT, 8}, "uint8"},
    {{CAIRN_UINT, 16}, "uint16"},
    {{CAIRN_UINT, 32}, "uint32"},
    {{CAIRN_UINT, 64}, "uint64"},
    {{CAIRN_BOOL, 8}, "bool"},
    {{CAIRN_FLOAT8_E4M3FNUZ, 8}, "float8_e4m3fnuz"},
    {{CAIRN_FLOAT8_E5M2FNUZ, 8}, "float8_e5m2fnuz"},
    {{CAIRN_FLOAT8_E8M0FNU, 8}, "float8_e8m0fnu"},
    {{CAIRN_FLOAT4_E2M1FN, 8}, "float4_e2m1fn_x2"},
    {{CAIRN_FLOAT6_E2M3FN, 8}, "float6_e2m3fn_packed"},
    {{CAIRN_FLOAT6_E3M2FN, 8}, "float6_e3m2fn_packed"},
}};

constexpr uint64_t element_size(Dtype dtype) { return dtype.bits / 8U; }

/// Whether the host can cast between this dtype and the others for which this holds.
constexpr bool is_castable(Dtype dtype) {
  return dtype == kFloat16 || dtype == kBfloat16 || dtype == kFloat32 || dtype == kFloat64;
}

/// Empty for a dtype that is not in kDtypes.
constexpr std::string_view dtype_name(Dtype dtype) {
  for (const NamedDtype& known : kDtypes) {
    if (known.dtype == dtype) return known.name;
  }
  return {};
}

constexpr std::optional<Dtype> dtype_named(std::string_view name) {
  for (const NamedDtype& known : kDtypes) {
    if (known.name == name) return known.dtype;
  }
  return std::nullopt;
}

}  // namespace cairn
