#include "common/planes/kernels.h"

#include <algorithm>
#include <bit>
#include <cstring>

// Highway compiles this file once for each target. These add nothing that the loops use, only build time.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/planes/kernels.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace cairn::plugin::planes::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// One bit for each of this many values fills a word.
constexpr size_t kWord = 64;
/// How many elements ahead to prefetch.
constexpr size_t kAhead = 1024;
using ByteTag = hn::CappedTag<uint8_t, kWord>;

/// Calls step(tag, i) for whole vectors, and then for single lanes, so that nothing past `count` is touched.
template <typename Lane, typename Step>
HWY_INLINE void for_each_vector(size_t count, const Step& step) {
  const hn::ScalableTag<Lane> whole;
  size_t i = 0;
  for (; i + hn::Lanes(whole) <= count; i += hn::Lanes(whole)) step(whole, i);
  for (; i < count; ++i) step(hn::CappedTag<Lane, 1>(), i);
}

/// Shifts the 16 bits `high`:`low` left by `kBits`, bringing what falls out back in at the bottom.
template <int kBits, typename Vector>
HWY_INLINE void rotate_left(Vector& low, Vector& high) {
  const Vector new_low = hn::Or(hn::ShiftLeft<kBits>(low), hn::ShiftRight<8 - kBits>(high));
  high = hn::Or(hn::ShiftLeft<kBits>(high), hn::ShiftRight<8 - kBits>(low));
  low = new_low;
}

template <size_t kWidth>
void split_as(const uint8_t* elements, size_t count, bool rotate, uint8_t* const* planes) {
  uint8_t *first = planes[0], *second = planes[1], *lows = planes[kWidth - 2], *highs = planes[kWidth - 1];
  for_each_vector<uint8_t>(count, [=](auto tag, size_t i) HWY_ATTR {
    hn::Vec<decltype(tag)> low, high;
    if constexpr (kWidth == 2) {
      hn::LoadInterleaved2(tag, elements + (2 * i), low, high);
    } else {
      hn::Vec<decltype(tag)> byte0, byte1;
      hn::LoadInterleaved4(tag, elements + (4 * i), byte0, byte1, low, high);
      hn::StoreU(byte0, tag, first + i);
      hn::StoreU(byte1, tag, second + i);
    }
    if (rotate) rotate_left<1>(low, high);
    hn::StoreU(low, tag, lows + i);
    hn::StoreU(high, tag, highs + i);
  });
}

template <size_t kWidth>
void join_as(const uint8_t* const* planes, size_t count, bool rotate, uint8_t* elements) {
  const uint8_t *first = planes[0], *second = planes[1], *lows = planes[kWidth - 2], *highs = planes[kWidth - 1];
  for_each_vector<uint8_t>(count, [=](auto tag, size_t i) HWY_ATTR {
    // Raw planes lie in main memory. Asking early lets it work while a tile is unpacked and hashed.
    hwy::Prefetch(lows + i + kAhead);
    if constexpr (kWidth == 4) {
      hwy::Prefetch(first + i + kAhead);
      hwy::Prefetch(second + i + kAhead);
    }
    // Swapping the bytes rotates by 8, and 7 more make up a full turn with the 1 of `split`.
    auto low = hn::LoadU(tag, (rotate ? highs : lows) + i);
    auto high = hn::LoadU(tag, (rotate ? lows : highs) + i);
    if (rotate) rotate_left<7>(low, high);
    if constexpr (kWidth == 2) {
      hn::StoreInterleaved2(low, high, tag, elements + (2 * i));
    } else {
      hn::StoreInterleaved4(hn::LoadU(tag, first + i), hn::LoadU(tag, second + i), low, high, tag, elements + (4 * i));
    }
  });
}

template <typename Lane>
void subtract_as(const uint8_t* elements, const uint8_t* base, size_t count, uint8_t* differences) {
  for_each_vector<Lane>(count, [=](auto tag, size_t i) HWY_ATTR {
    const auto difference = hn::Sub(hn::LoadU(tag, reinterpret_cast<const Lane*>(elements) + i),
                                    hn::LoadU(tag, reinterpret_cast<const Lane*>(base) + i));
    const auto sign = hn::Sub(hn::Zero(tag), hn::ShiftRight<(8 * sizeof(Lane)) - 1>(difference));
    hn::StoreU(hn::Xor(hn::Add(difference, difference), sign), tag, reinterpret_cast<Lane*>(differences) + i);
  });
}

template <typename Lane>
void add_as(const uint8_t* differences, size_t count, uint8_t* base) {
  for_each_vector<Lane>(count, [=](auto tag, size_t i) HWY_ATTR {
    const auto zigzag = hn::LoadU(tag, reinterpret_cast<const Lane*>(differences) + i);
    const auto sign = hn::Sub(hn::Zero(tag), hn::And(zigzag, hn::Set(tag, 1)));
    Lane* element = reinterpret_cast<Lane*>(base) + i;
    hn::StoreU(hn::Add(hn::LoadU(tag, element), hn::Xor(hn::ShiftRight<1>(zigzag), sign)), tag, element);
  });
}

/// A bit for each of kWord values, set where it lies outside the window.
HWY_INLINE uint64_t outside(const uint8_t* values, Window window) {
  const ByteTag tag;
  uint64_t word = 0;
  for (size_t i = 0; i < kWord; i += hn::Lanes(tag)) {
    const auto position = hn::Sub(hn::LoadU(tag, values + i), hn::Set(tag, window.lowest));
    uint64_t bits = 0;
    hn::StoreMaskBits(tag, hn::Ge(position, hn::Set(tag, window.size)), reinterpret_cast<uint8_t*>(&bits));
    word |= bits << i;
  }
  return word;
}

void pack_nibbles(const uint8_t* plane, size_t count, Window window, uint8_t* codes) {
  const ByteTag tag;
  const auto code = [&](auto values) HWY_ATTR {
    const auto position = hn::Sub(values, hn::Set(tag, window.lowest));
    return hn::IfThenElse(hn::Ge(position, hn::Set(tag, window.size)), hn::Set(tag, 15), position);
  };
  for (size_t i = 0; i < count / 2; i += hn::Lanes(tag)) {
    hn::Vec<ByteTag> even, odd;
    hn::LoadInterleaved2(tag, plane + (2 * i), even, odd);
    hn::StoreU(hn::Or(code(even), hn::ShiftLeft<4>(code(odd))), tag, codes + i);
  }
}

void unpack_nibbles(const uint8_t* codes, size_t count, uint8_t lowest, uint8_t* plane) {
  const ByteTag tag;
  for (size_t i = 0; i < count / 2; i += hn::Lanes(tag)) {
    const auto pairs = hn::LoadU(tag, codes + i);
    hn::StoreInterleaved2(hn::Add(hn::And(pairs, hn::Set(tag, 15)), hn::Set(tag, lowest)),
                          hn::Add(hn::ShiftRight<4>(pairs), hn::Set(tag, lowest)), tag, plane + (2 * i));
  }
}

void pack_bits(const uint8_t* plane, size_t count, Window window, uint8_t* codes) {
  for (size_t i = 0; i < count; i += kWord) {
    const uint64_t word = outside(plane + i, window);
    std::memcpy(codes + (i / 8), &word, sizeof word);
  }
}

void unpack_bits(const uint8_t* codes, size_t count, uint8_t lowest, uint8_t* plane) {
  const ByteTag tag;
  const auto marker = hn::Set(tag, static_cast<uint8_t>(lowest + 1));
  for (size_t i = 0; i < count; i += hn::Lanes(tag)) {
    uint64_t word = 0;
    std::memcpy(&word, codes + (i / kWord * sizeof word), sizeof word);
    word >>= i % kWord;
    const auto mask = hn::LoadMaskBits(tag, reinterpret_cast<const uint8_t*>(&word));
    hn::StoreU(hn::IfThenElse(mask, marker, hn::Set(tag, lowest)), tag, plane + i);
  }
}

// Each bit of a place has a row of kRow bytes for every kPadding values, so that shifts alone unpack it.
constexpr size_t kRow = kPadding / 8;
using RowTag = hn::CappedTag<uint8_t, kRow>;

/// The table has 16 entries.
HWY_INLINE hn::Vec<RowTag> look_up(const uint8_t* table, hn::Vec<RowTag> index) {
#if HWY_TARGET == HWY_SCALAR
  return hn::Set(RowTag(), table[hn::GetLane(index)]);
#else
  return hn::TableLookupBytes(hn::LoadDup128(RowTag(), table), index);
#endif
}

/// For each value, the entry for half of it among 128.
HWY_INLINE hn::Vec<RowTag> look_up_half(const uint8_t* table, hn::Vec<RowTag> values) {
  const RowTag tag;
  const auto column = hn::And(hn::ShiftRight<1>(values), hn::Set(tag, 15));
  const auto row = hn::ShiftRight<5>(values);
  auto found = look_up(table, column);
  HWY_UNROLL(8)
  for (size_t i = 1; i < 8; ++i) {
    found =
        hn::IfThenElse(hn::Eq(row, hn::Set(tag, static_cast<uint8_t>(i))), look_up(table + (16 * i), column), found);
  }
  return found;
}

}  // namespace

void group(const uint8_t* plane, size_t count, const Groups& groups, uint8_t* keys, uint8_t* places) {
  constexpr uint8_t kNoRank = 15 * 4;
  alignas(16) std::array<uint8_t, 128> ranks;
  ranks.fill(kNoRank);
  for (size_t i = 0; i < groups.evens.size(); ++i) ranks[groups.evens[i] / 2] = static_cast<uint8_t>(i);

  const RowTag tag;
  const auto one = hn::Set(tag, 1);
  for (size_t block = 0; block < count; block += kPadding, places += 3 * kRow) {
    for (size_t lane = 0; lane < kRow; lane += hn::Lanes(tag)) {
      auto low = hn::Zero(tag), middle = low, high = low;
      for (size_t i = block + lane; i < block + kPadding; i += kRow) {
        const auto values = hn::LoadU(tag, plane + i);
        const auto rank = look_up_half(ranks.data(), values);
        hn::StoreU(hn::ShiftRight<2>(rank), tag, keys + i);
        low = hn::Or(hn::Add(low, low), hn::IfThenZeroElse(hn::Eq(rank, hn::Set(tag, kNoRank)), hn::And(values, one)));
        middle = hn::Or(hn::Add(middle, middle), hn::And(rank, one));
        high = hn::Or(hn::Add(high, high), hn::And(hn::ShiftRight<1>(rank), one));
      }
      hn::StoreU(low, tag, places + lane);
      hn::StoreU(middle, tag, places + kRow + lane);
      hn::StoreU(high, tag, places + (2 * kRow) + lane);
    }
  }
}

void ungroup(const uint8_t* places, size_t count, const EvensByPlace& by_place, uint8_t* plane) {
  const EvensByPlace copy = by_place;  // which no store can alias, so that it stays in registers
  const uint8_t* evens = copy.values.data();
  const RowTag tag;
  const hn::RebindToSigned<RowTag> signed_tag;
  const auto by_top_bit = [&](auto bits, auto set, auto clear) HWY_ATTR {
    return hn::BitCast(tag, hn::IfNegativeThenElse(hn::BitCast(signed_tag, bits), hn::BitCast(signed_tag, set),
                                                   hn::BitCast(signed_tag, clear)));
  };
  for (size_t block = 0; block < count; block += kPadding, places += 3 * kRow) {
    for (size_t lane = 0; lane < kRow; lane += hn::Lanes(tag)) {
      auto low = hn::LoadU(tag, places + lane);
      auto middle = hn::LoadU(tag, places + kRow + lane);
      auto high = hn::LoadU(tag, places + (2 * kRow) + lane);
      for (size_t i = block + lane; i < block + kPadding; i += kRow) {
        const auto keys = hn::LoadU(tag, plane + i);
        const auto even = by_top_bit(high, by_top_bit(middle, look_up(&evens[48], keys), look_up(&evens[32], keys)),
                                     by_top_bit(middle, look_up(&evens[16], keys), look_up(evens, keys)));
        hn::StoreU(hn::Or(even, hn::ShiftRight<7>(low)), tag, plane + i);
        low = hn::Add(low, low);
        middle = hn::Add(middle, middle);
        high = hn::Add(high, high);
      }
    }
  }
}

void split(const uint8_t* elements, size_t count, size_t width, bool rotate, uint8_t* const* planes) {
  (width == 2 ? split_as<2> : split_as<4>)(elements, count, rotate, planes);
}

void join(const uint8_t* const* planes, size_t count, size_t width, bool rotate, uint8_t* elements) {
  (width == 2 ? join_as<2> : join_as<4>)(planes, count, rotate, elements);
}

void stream_out(const uint8_t* bytes, size_t count, uint8_t* destination) {
  const ByteTag tag;
  const size_t head = std::min(count, -reinterpret_cast<uintptr_t>(destination) % kCacheLine);
  const size_t tail = count - ((count - head) % kCacheLine);
  std::memcpy(destination, bytes, head);
  for (size_t i = head; i < tail; i += hn::Lanes(tag)) hn::Stream(hn::LoadU(tag, bytes + i), tag, destination + i);
  std::memcpy(destination + tail, bytes + tail, count - tail);
}

void subtract(const uint8_t* elements, const uint8_t* base, size_t count, size_t width, uint8_t* differences) {
  if (width == 1) subtract_as<uint8_t>(elements, base, count, differences);
  if (width == 2) subtract_as<uint16_t>(elements, base, count, differences);
  if (width == 4) subtract_as<uint32_t>(elements, base, count, differences);
}

void add(const uint8_t* differences, size_t count, size_t width, uint8_t* base) {
  if (width == 1) add_as<uint8_t>(differences, count, base);
  if (width == 2) add_as<uint16_t>(differences, count, base);
  if (width == 4) add_as<uint32_t>(differences, count, base);
}

size_t gather_escapes(const uint8_t* plane, const uint8_t* keys, size_t count, Window window, uint8_t* escapes) {
  size_t found = 0;
  for (size_t i = 0; i < count; i += kWord) {
    for (uint64_t word = outside(keys + i, window); word != 0; word &= word - 1) {
      escapes[found++] = plane[i + hwy::Num0BitsBelowLS1Bit_Nonzero64(word)];
    }
  }
  return found;
}

size_t scatter_escapes(const uint8_t* escapes, size_t escape_count, uint8_t marker, uint8_t* plane, size_t count) {
  // Markers are rare and fall anywhere, so a branch for each word would often be mispredicted.
  std::array<uint64_t, kWord> words;
  uint64_t marked = 0;
  for (size_t i = count / kWord; i-- > 0;) {
    words[i] = ~outside(plane + (i * kWord), {marker, 1});
    marked = (2 * marked) + (words[i] != 0 ? 1 : 0);
  }
  size_t used = 0;
  for (; marked != 0; marked &= marked - 1) {
    const size_t i = hwy::Num0BitsBelowLS1Bit_Nonzero64(marked);
    uint64_t word = words[i];
    do {
      if (used == escape_count) return used + 1;
      plane[(i * kWord) + hwy::Num0BitsBelowLS1Bit_Nonzero64(word)] = escapes[used++];
      word &= word - 1;
    } while (word != 0);
  }
  return used;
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

static_assert(std::endian::native == std::endian::little, "lanes and mask words are stored as they lie in memory");

HWY_EXPORT(split);
HWY_EXPORT(join);
HWY_EXPORT(stream_out);
HWY_EXPORT(subtract);
HWY_EXPORT(add);
HWY_EXPORT(gather_escapes);
HWY_EXPORT(scatter_escapes);
HWY_EXPORT(pack_codes);
HWY_EXPORT(unpack_codes);
HWY_EXPORT(group);
HWY_EXPORT(ungroup);

void split(const uint8_t* elements, size_t count, size_t width, bool rotate, uint8_t* const* planes) {
  HWY_DYNAMIC_DISPATCH(split)(elements, count, width, rotate, planes);
}

void join(const uint8_t* const* planes, size_t count, size_t width, bool rotate, uint8_t* elements) {
  HWY_DYNAMIC_DISPATCH(join)(planes, count, width, rotate, elements);
}

void stream_out(const uint8_t* bytes, size_t count, uint8_t* destination) {
  HWY_DYNAMIC_DISPATCH(stream_out)(bytes, count, destination);
}

void finish_streaming() { hwy::FlushStream(); }

void subtract(const uint8_t* elements, const uint8_t* base, size_t count, size_t width, uint8_t* differences) {
  HWY_DYNAMIC_DISPATCH(subtract)(elements, base, count, width, differences);
}

void add(const uint8_t* differences, size_t count, size_t width, uint8_t* base) {
  HWY_DYNAMIC_DISPATCH(add)(differences, count, width, base);
}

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

void ungroup(const uint8_t* places, size_t count, const EvensByPlace& by_place, uint8_t* plane) {
  HWY_DYNAMIC_DISPATCH(ungroup)(places, count, by_place, plane);
}

}  // namespace cairn::plugin::planes
#endif
