// Conversions between float16 and float32, by IEEE 754's rules. No pointer needs to be aligned.
#pragma once

#include <cstddef>

namespace cairn {

void float16_to_float32(const std::byte* source, std::byte* destination, size_t count);
void float32_to_float16(const std::byte* source, std::byte* destination, size_t count);

}  // namespace cairn
