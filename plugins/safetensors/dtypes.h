// The names that safetensors has for the dtypes in cairn/dtype.hpp.
#pragma once

#include <algorithm>
#include <array>

#include "cairn/dtype.hpp"

namespace cairn::plugin {

inline constexpr auto kSafetensorsDtypes = std::to_array<NamedDtype>({
    {kFloat32, "F32"},
    {kBfloat16, "BF16"},
    {kFloat16, "F16"},
    {kFloat64, "F64"},
    {{CAIRN_FLOAT8_E4M3FN, 8}, "F8_E4M3"},
    {{CAIRN_FLOAT8_E5M2, 8}, "F8_E5M2"},
    {{CAIRN_COMPLEX, 64}, "C64"},
    {{CAIRN_INT, 8}, "I8"},
    {{CAIRN_INT, 16}, "I16"},
    {{CAIRN_INT, 32}, "I32"},
    {{CAIRN_INT, 64}, "I64"},
    {{CAIRN_UINT, 8}, "U8"},
    {{CAIRN_UINT, 16}, "U16"},
    {{CAIRN_UINT, 32}, "U32"},
    {{CAIRN_UINT, 64}, "U64"},
    {{CAIRN_BOOL, 8}, "BOOL"},
    {{CAIRN_FLOAT8_E4M3FNUZ, 8}, "F8_E4M3FNUZ"},
    {{CAIRN_FLOAT8_E5M2FNUZ, 8}, "F8_E5M2FNUZ"},
    {{CAIRN_FLOAT8_E8M0FNU, 8}, "F8_E8M0"},
    {{CAIRN_FLOAT4_E2M1FN, 8}, "F4"},
    {{CAIRN_FLOAT6_E2M3FN, 8}, "F6_E2M3"},
    {{CAIRN_FLOAT6_E3M2FN, 8}, "F6_E3M2"},
});

static_assert(std::ranges::equal(kSafetensorsDtypes, kDtypes, {}, &NamedDtype::dtype, &NamedDtype::dtype),
              "kSafetensorsDtypes needs a row for each of kDtypes, in the same order");

}  // namespace cairn::plugin
