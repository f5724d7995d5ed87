// The loops that touch every byte. Each runs with the best SIMD instructions that the CPU has.
// No pointer needs to be aligned.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace cairn::plugin::planes {

// ---- Elements, of `width` bytes -------------------------------------------------------------------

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

// ---- Planes, whose `count` is a multiple of kPadding ----------------------------------------------

inline constexpr size_t kPadding = 256;

/// The `size` values from `lowest` on, wrapping around.
struct Window {
  uint8_t lowest;
  uint8_t size;
};

/// Copies the values whose keys lie outside the window, in order, and gives their number.
size_t gather_escapes(const uint8_t* plane, const uint8_t* keys, size_t count, Window window, uint8_t* escapes);
/// Replaces each `marker` with the next escape. Gives how many it used, or more than there are if they ran out.
/// Takes at most 4096 values.
size_t scatter_escapes(const uint8_t* escapes, size_t escape_count, uint8_t marker, uint8_t* plane, size_t count);

/// Packs a code of `bits` (1 or 4) for each value, the first in the lowest bits: its position in the
/// window, or all ones if it is outside.
void pack_codes(const uint8_t* plane, size_t count, Window window, unsigned bits, uint8_t* codes);
/// Each value becomes `lowest` plus its code.
void unpack_codes(const uint8_t* codes, size_t count, uint8_t lowest, unsigned bits, uint8_t* plane);

/// Groups of 8 values: 4 even ones, each with its successor.
struct Groups {
  static constexpr uint8_t kCount = 11;

  std::array<uint8_t, size_t{4} * kCount> evens;
  uint8_t marker;  ///< a value in no group
};

/// The same, as vector lookups need it: for each of a group's 4 even values, 16 entries by key.
struct EvensByPlace {
  EvensByPlace() = default;
  explicit EvensByPlace(const Groups& groups) {
    values.fill(groups.marker);
    for (size_t i = 0; i < groups.evens.size(); ++i) values[(16 * (i % 4)) + (i / 4)] = groups.evens[i];
  }

  alignas(16) std::array<uint8_t, 64> values;
};

/// Gives each value's group, or 15 if it has none, and packs its place in the group into 3 bits.
void group(const uint8_t* plane, size_t count, const Groups& groups, uint8_t* keys, uint8_t* places);
/// Turns keys back into values in place, and those of 15 into the marker.
void ungroup(const uint8_t* places, size_t count, const EvensByPlace& by_place, uint8_t* plane);

}  // namespace cairn::plugin::planes
