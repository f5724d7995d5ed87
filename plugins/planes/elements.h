// The loops between elements, of `width` bytes, and their planes. Each runs with the best SIMD instructions that the
// CPU has. No pointer needs to be aligned.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cairn::plugin::planes {

/// Plane i gets byte i of each of `count` elements; `width` is 2 or 4. With `rotate`, the top 16 bits are
/// first rotated left by one, which moves the sign out of the exponent's byte.
void split(const uint8_t* elements, size_t count, size_t width, bool rotate, uint8_t* const* planes);
void join(const uint8_t* const* planes, size_t count, size_t width, bool rotate, uint8_t* elements);

/// Copies past the caches, which spares reading the destination first. Other threads see the bytes only after
/// finish_streaming(). Fastest where the destination starts and ends on a multiple of kCacheLine.
void stream_out(const uint8_t* bytes, size_t count, uint8_t* destination);
void finish_streaming();
inline constexpr size_t kCacheLine = 64;

/// The difference of elements as wrapping integers, zigzagged so that small ones of either sign have zero
/// high bytes. `width` is 1, 2 or 4.
void subtract(const uint8_t* elements, const uint8_t* base, size_t count, size_t width, uint8_t* differences);
/// Turns the base into the elements, in place.
void add(const uint8_t* differences, size_t count, size_t width, uint8_t* base);

}  // namespace cairn::plugin::planes
