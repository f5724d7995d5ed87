#include "planes/codes.h"

#include <algorithm>
#include <cstring>

#include "planes/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "planes/codes.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace cairn::plugin::planes::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Codes and places lie in rows of this many bytes, so that packing them moves nothing from one lane to another.
constexpr size_t kRow = 64;
static_assert(kPadding == 8 * kRow);
using RowTag = hn::CappedTag<uint8_t, kRow>;
using Vector = hn::Vec<RowTag>;

/// A bit for each value of a row, set where the test holds.
template <typename Test>
HWY_INLINE uint64_t where(const uint8_t* row, const Test& test) {
  const RowTag tag;
  uint64_t word = 0;
  for (size_t lane = 0; lane < kRow; lane += hn::Lanes(tag)) {
    uint64_t bits = 0;
    hn::StoreMaskBits(tag, test(hn::LoadU(tag, row + lane)), reinterpret_cast<uint8_t*>(&bits));
    word |= bits << lane;
  }
  return word;
}

HWY_INLINE uint64_t outside(const uint8_t* row, Window window) {
  const RowTag tag;
  return ~where(row, [&](Vector values) HWY_ATTR {
    return hn::Lt(hn::Sub(values, hn::Set(tag, window.lowest)), hn::Set(tag, window.size));
  });
}

/// Calls visit(i), in order, for each value that has a bit in word_of(its row). Such values are rare and fall
/// anywhere, so a branch for each row would often be mispredicted.
template <typename WordOf, typename Visit>
HWY_INLINE void for_each_marked(const uint8_t* values, size_t count, const WordOf& word_of, const Visit& visit) {
  std::array<uint64_t, 64> words;
  for (size_t start = 0; start < count; start += words.size() * kRow) {
    uint64_t rows = 0;
    for (size_t row = std::min(words.size(), (count - start) / kRow); row-- > 0;) {
      words[row] = word_of(values + start + (row * kRow));
      rows = (2 * rows) + (words[row] != 0 ? 1 : 0);
    }
    for (; rows != 0; rows &= rows - 1) {
      const size_t row = hwy::Num0BitsBelowLS1Bit_Nonzero64(rows);
      uint64_t word = words[row];
      do {
        visit(start + (row * kRow) + hwy::Num0BitsBelowLS1Bit_Nonzero64(word));
        word &= word - 1;
      } while (word != 0);
    }
  }
}

void pack_nibbles(const uint8_t* plane, size_t count, Window window, uint8_t* codes) {
  const RowTag tag;
  const auto code = [&](const uint8_t* values) HWY_ATTR {
    const auto position = hn::Sub(hn::LoadU(tag, values), hn::Set(tag, window.lowest));
    return hn::IfThenElse(hn::Lt(position, hn::Set(tag, window.size)), position, hn::Set(tag, 15));
  };
  for (const uint8_t* end = plane + count; plane < end; plane += 2 * kRow, codes += kRow) {
    for (size_t lane = 0; lane < kRow; lane += hn::Lanes(tag)) {
      hn::StoreU(hn::Or(code(plane + lane), hn::ShiftLeft<4>(code(plane + kRow + lane))), tag, codes + lane);
    }
  }
}

void unpack_nibbles(const uint8_t* codes, size_t count, uint8_t lowest, uint8_t* plane) {
  const RowTag tag;
  for (const uint8_t* end = plane + count; plane < end; plane += 2 * kRow, codes += kRow) {
    for (size_t lane = 0; lane < kRow; lane += hn::Lanes(tag)) {
      const auto pairs = hn::LoadU(tag, codes + lane);
      hn::StoreU(hn::Add(hn::And(pairs, hn::Set(tag, 15)), hn::Set(tag, lowest)), tag, plane + lane);
      hn::StoreU(hn::Add(hn::ShiftRight<4>(pairs), hn::Set(tag, lowest)), tag, plane + kRow + lane);
    }
  }
}

void pack_bits(const uint8_t* plane, size_t count, Window window, uint8_t* codes) {
  for (size_t i = 0; i < count; i += kRow) {
    const uint64_t word = outside(plane + i, window);
    std::memcpy(codes + (i / 8), &word, sizeof word);
  }
}

void unpack_bits(const uint8_t* codes, size_t count, uint8_t lowest, uint8_t* plane) {
  const RowTag tag;
  const auto marker = hn::Set(tag, static_cast<uint8_t>(lowest + 1));
  for (size_t i = 0; i < count; i += hn::Lanes(tag)) {
    uint64_t word = 0;
    std::memcpy(&word, codes + (i / kRow * sizeof word), sizeof word);
    word >>= i % kRow;
    const auto mask = hn::LoadMaskBits(tag, reinterpret_cast<const uint8_t*>(&word));
    hn::StoreU(hn::IfThenElse(mask, marker, hn::Set(tag, lowest)), tag, plane + i);
  }
}

/// Takes `set` in the lanes where `bits` has the bit of that number.
HWY_INLINE Vector by_bit(Vector bits, unsigned number, Vector set, Vector clear) {
  return hn::IfThenElse(hn::TestBit(bits, hn::Set(RowTag(), static_cast<uint8_t>(1U << number))), set, clear);
}

/// The table has 16 entries.
HWY_INLINE Vector look_up(const uint8_t* table, Vector index) {
#if HWY_TARGET == HWY_SCALAR
  return hn::Set(RowTag(), table[hn::GetLane(index)]);
#else
  return hn::TableLookupBytes(hn::LoadDup128(RowTag(), table), index);
#endif
}

/// For each value, the entry for half of it among 128.
HWY_INLINE Vector look_up_half(const uint8_t* table, Vector values) {
  const RowTag tag;
#if HWY_TARGET == HWY_AVX3_DL
  return hn::TwoTablesLookupLanes(tag, hn::LoadU(tag, table), hn::LoadU(tag, table + kRow),
                                  hn::IndicesFromVec(tag, hn::ShiftRight<1>(values)));
#else
  const auto column = hn::And(hn::ShiftRight<1>(values), hn::Set(tag, 15));
  const auto among_32 = [&](size_t first) HWY_ATTR {
    return by_bit(values, 5, look_up(table + first + 16, column), look_up(table + first, column));
  };
  return by_bit(values, 7, by_bit(values, 6, among_32(96), among_32(64)), by_bit(values, 6, among_32(32), among_32(0)));
#endif
}

}  // namespace

void group(const uint8_t* plane, size_t count, const Groups& groups, uint8_t* keys, uint8_t* places) {
  constexpr uint8_t kNoRank = 15 * 4;
  alignas(16) std::array<uint8_t, 128> ranks;
  ranks.fill(kNoRank);
  for (size_t i = 0; i < groups.evens.size(); ++i) ranks[groups.evens[i] / 2] = static_cast<uint8_t>(i);

  const RowTag tag;
  for (size_t block = 0; block < count; block += kPadding, places += 3 * kRow) {
    for (size_t lane = 0; lane < kRow; lane += hn::Lanes(tag)) {
      auto low = hn::Zero(tag), middle = low, high = low;
      HWY_UNROLL(8)
      for (unsigned row = 0; row < 8; ++row) {
        const size_t i = block + (row * kRow) + lane;
        const auto values = hn::LoadU(tag, plane + i);
        const auto rank = look_up_half(ranks.data(), values);
        hn::StoreU(hn::ShiftRight<2>(rank), tag, keys + i);
        const auto bit = hn::Set(tag, static_cast<uint8_t>(1U << row));
        low = by_bit(hn::IfThenZeroElse(hn::Eq(rank, hn::Set(tag, kNoRank)), values), 0, hn::Add(low, bit), low);
        middle = by_bit(rank, 0, hn::Add(middle, bit), middle);
        high = by_bit(rank, 1, hn::Add(high, bit), high);
      }
      hn::StoreU(low, tag, places + lane);
      hn::StoreU(middle, tag, places + kRow + lane);
      hn::StoreU(high, tag, places + (2 * kRow) + lane);
    }
  }
}

void ungroup(const uint8_t* codes, const uint8_t* places, size_t count, const EvensByPlace& by_place, uint8_t* plane) {
  const RowTag tag;
  const EvensByPlace copy = by_place;  // which no store can alias, so that it stays in registers
  const uint8_t* evens = copy.values.data();
  for (size_t block = 0; block < count; block += kPadding, places += 3 * kRow) {
    // Places are stored raw, so they come from main memory.
    for (size_t row = 0; row < 3; ++row) hwy::Prefetch(places + ((24 + row) * kRow));
    for (size_t lane = 0; lane < kRow; lane += hn::Lanes(tag)) {
      const auto low = hn::LoadU(tag, places + lane);
      const auto middle = hn::LoadU(tag, places + kRow + lane);
      const auto high = hn::LoadU(tag, places + (2 * kRow) + lane);
      HWY_UNROLL(8)
      for (unsigned row = 0; row < 8; ++row) {
        const auto pairs = hn::LoadU(tag, codes + (block / 2) + (row / 2 * kRow) + lane);
        const auto keys = row % 2 == 0 ? hn::And(pairs, hn::Set(tag, 15)) : hn::ShiftRight<4>(pairs);
        const auto even = by_bit(high, row, by_bit(middle, row, look_up(evens + 48, keys), look_up(evens + 32, keys)),
                                 by_bit(middle, row, look_up(evens + 16, keys), look_up(evens, keys)));
        hn::StoreU(by_bit(low, row, hn::Add(even, hn::Set(tag, 1)), even), tag, plane + block + (row * kRow) + lane);
      }
    }
  }
}

size_t gather_escapes(const uint8_t* plane, const uint8_t* keys, size_t count, Window window, uint8_t* escapes) {
  size_t found = 0;
  for_each_marked(
      keys, count, [&](const uint8_t* row) HWY_ATTR { return outside(row, window); },
      [&](size_t i) HWY_ATTR { escapes[found++] = plane[i]; });
  return found;
}

size_t scatter_escapes(const uint8_t* escapes, size_t escape_count, uint8_t marker, uint8_t* plane, size_t count) {
  const auto is_marker = [&](Vector values) HWY_ATTR { return hn::Eq(values, hn::Set(RowTag(), marker)); };
  size_t needed = 0;
  for_each_marked(
      plane, count, [&](const uint8_t* row) HWY_ATTR { return where(row, is_marker); },
      [&](size_t i) HWY_ATTR {
        if (needed < escape_count) plane[i] = escapes[needed];
        ++needed;
      });
  return needed;
}

void pack_codes(const uint8_t* plane, size_t count, Window window, unsigned bits, uint8_t* codes) {
  (bits == 1 ? pack_bits : pack_nibbles)(plane, count, window, codes);
}

void unpack_codes(const uint8_t* codes, size_t count, uint8_t lowest, unsigned bits, uint8_t* plane) {
  (bits == 1 ? unpack_bits : unpack_nibbles)(codes, count, lowest, plane);
}

}  // namespace cairn::plugin::planes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cairn::plugin::planes {

HWY_EXPORT(gather_escapes);
HWY_EXPORT(scatter_escapes);
HWY_EXPORT(pack_codes);
HWY_EXPORT(unpack_codes);
HWY_EXPORT(group);
HWY_EXPORT(ungroup);

size_t gather_escapes(const uint8_t* plane, const uint8_t* keys, size_t count, Window window, uint8_t* escapes) {
  return HWY_DYNAMIC_DISPATCH(gather_escapes)(plane, keys, count, window, escapes);
}

size_t scatter_escapes(const uint8_t* escapes, size_t escape_count, uint8_t marker, uint8_t* plane, size_t count) {
  return HWY_DYNAMIC_DISPATCH(scatter_escapes)(escapes, escape_count, marker, plane, count);
}

void pack_codes(const uint8_t* plane, size_t count, Window window, unsigned bits, uint8_t* codes) {
  HWY_DYNAMIC_DISPATCH(pack_codes)(plane, count, window, bits, codes);
}

void unpack_codes(const uint8_t* codes, size_t count, uint8_t lowest, unsigned bits, uint8_t* plane) {
  HWY_DYNAMIC_DISPATCH(unpack_codes)(codes, count, lowest, bits, plane);
}

void group(const uint8_t* plane, size_t count, const Groups& groups, uint8_t* keys, uint8_t* places) {
  HWY_DYNAMIC_DISPATCH(group)(plane, count, groups, keys, places);
}

void ungroup(const uint8_t* codes, const uint8_t* places, size_t count, const EvensByPlace& by_place, uint8_t* plane) {
  HWY_DYNAMIC_DISPATCH(ungroup)(codes, places, count, by_place, plane);
}

}  // namespace cairn::plugin::planes
#endif
