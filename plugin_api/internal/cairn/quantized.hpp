// Tells quantized weights where no config declares them. The shipped plugins and the host share this header, and it is
// not installed.
#pragma once

#include <string_view>

#include "cairn/small_floats.hpp"

namespace cairn {

/// For a model's weight or buffer. Packed weights have names such as "qweight" and "weight_packed". A causal mask has
/// integers too, but is no weight.
constexpr bool looks_quantized(std::string_view name, Dtype dtype) {
  return name.find("weight") != std::string_view::npos &&
         (dtype.code == CAIRN_INT || dtype.code == CAIRN_UINT || is_small_float(dtype));
}

}  // namespace cairn
