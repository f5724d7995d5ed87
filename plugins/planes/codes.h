// The loops between a plane's values and their short codes. Each runs with the best SIMD instructions that the CPU
// has. No pointer needs to be aligned, and every `count` is a multiple of kPadding. An "escape" is a value that has no
// short code, and is stored whole in a list of its own.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace cairn::plugin::planes {

inline constexpr size_t kPadding = 512;

/// The `size` values from `lowest` on, wrapping around.
struct Window {
  uint8_t lowest;
  uint8_t size;
};

/// Copies the values whose keys lie outside the window, in order, and gives their number.
size_t gather_escapes(const uint8_t* plane, const uint8_t* keys, size_t count, Window window, uint8_t* escapes);
/// Replaces each `marker` with the next escape. Gives the number of markers, which may exceed that of the escapes.
size_t scatter_escapes(const uint8_t* escapes, size_t escape_count, uint8_t marker, uint8_t* plane, size_t count);

/// Packs a code of `bits` (1 or 4) for each value: its position in the window, or all ones if it is outside.
void pack_codes(const uint8_t* plane, size_t count, Window window, unsigned bits, uint8_t* codes);
/// Each value becomes `lowest` plus its code.
void unpack_codes(const uint8_t* codes, size_t count, uint8_t lowest, unsigned bits, uint8_t* plane);

/// Groups of 8 values: 4 even ones, each with its successor.
struct Groups {
  static constexpr uint8_t kCount = 11;

  std::array<uint8_t, size_t{4} * kCount> evens;
  uint8_t marker;  ///< an even value that is in no group
};

/// Groups, laid out for vector lookups: for each of a group's 4 even values, 16 entries by key.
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
/// Gives the values for 4-bit codes of keys, and the marker for those of 15.
void ungroup(const uint8_t* codes, const uint8_t* places, size_t count, const EvensByPlace& by_place, uint8_t* plane);

}  // namespace cairn::plugin::planes
