// Arithmetic on elements of any dtype.
#pragma once

#include <cstddef>

#include "cairn/dtype.hpp"

namespace cairn {

constexpr bool can_cast(Dtype from, Dtype to) { return from == to || (is_castable(from) && is_castable(to)); }
constexpr bool is_integral(Dtype dtype) {
  return dtype.code == CAIRN_INT || dtype.code == CAIRN_UINT || dtype.code == CAIRN_BOOL;
}

/// Copies elements between dtypes for which can_cast holds. Rounding is PyTorch's.
void cast(const std::byte* source, Dtype from, std::byte* destination, Dtype to, size_t count);

/// True for a dtype that is not castable.
bool all_finite(const std::byte* data, Dtype dtype, size_t count);

/// An element's value, for a castable, integer or bool dtype.
std::optional<double> element_value(const std::byte* element, Dtype dtype);

}  // namespace cairn
