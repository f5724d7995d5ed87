#include "planes/elements.h"

#include <algorithm>
#include <cstring>

#include "planes/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "planes/elements.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace cairn::plugin::planes::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// How many elements ahead to prefetch.
constexpr size_t kAhead = 1024;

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

/// Elements may lie at any address, so they move as bytes. Highway's scalar target cannot split a lane into those.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> load_elements(Tag tag, const uint8_t* elements, size_t i) {
  hn::TFromD<Tag> lane = 0;
  const uint8_t* from = elements + (i * sizeof(lane));
  if constexpr (hn::MaxLanes(Tag()) == 1) {
    std::memcpy(&lane, from, sizeof(lane));
    return hn::Set(tag, lane);
  } else {
    return hn::BitCast(tag, hn::LoadU(hn::Repartition<uint8_t, Tag>(), from));
  }
}

template <typename Tag>
HWY_INLINE void store_elements(hn::Vec<Tag> vector, Tag /*tag*/, uint8_t* elements, size_t i) {
  uint8_t* to = elements + (i * sizeof(hn::TFromD<Tag>));
  if constexpr (hn::MaxLanes(Tag()) == 1) {
    const auto lane = hn::GetLane(vector);
    std::memcpy(to, &lane, sizeof(lane));
  } else {
    const hn::Repartition<uint8_t, Tag> bytes;
    hn::StoreU(hn::BitCast(bytes, vector), bytes, to);
  }
}

template <typename Lane>
void subtract_as(const uint8_t* elements, const uint8_t* base, size_t count, uint8_t* differences) {
  for_each_vector<Lane>(count, [=](auto tag, size_t i) HWY_ATTR {
    const auto difference = hn::Sub(load_elements(tag, elements, i), load_elements(tag, base, i));
    const auto sign = hn::Sub(hn::Zero(tag), hn::ShiftRight<(8 * sizeof(Lane)) - 1>(difference));
    store_elements(hn::Xor(hn::Add(difference, difference), sign), tag, differences, i);
  });
}

template <typename Lane>
void add_as(const uint8_t* differences, size_t count, uint8_t* base) {
  for_each_vector<Lane>(count, [=](auto tag, size_t i) HWY_ATTR {
    const auto zigzag = load_elements(tag, differences, i);
    const auto sign = hn::Sub(hn::Zero(tag), hn::And(zigzag, hn::Set(tag, 1)));
    store_elements(hn::Add(load_elements(tag, base, i), hn::Xor(hn::ShiftRight<1>(zigzag), sign)), tag, base, i);
  });
}

}  // namespace

void split(const uint8_t* elements, size_t count, size_t width, bool rotate, uint8_t* const* planes) {
  (width == 2 ? split_as<2> : split_as<4>)(elements, count, rotate, planes);
}

void join(const uint8_t* const* planes, size_t count, size_t width, bool rotate, uint8_t* elements) {
  (width == 2 ? join_as<2> : join_as<4>)(planes, count, rotate, elements);
}

void stream_out(const uint8_t* bytes, size_t count, uint8_t* destination) {
  const hn::CappedTag<uint8_t, kCacheLine> tag;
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

}  // namespace cairn::plugin::planes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cairn::plugin::planes {

HWY_EXPORT(split);
HWY_EXPORT(join);
HWY_EXPORT(stream_out);
HWY_EXPORT(subtract);
HWY_EXPORT(add);

void split(const uint8_t* elements, size_t count, size_t width, bool rotate, uint8_t* const* planes) {
  HWY_DYNAMIC_DISPATCH(split)(elements, count, width, rotate, planes);
}

void join(const uint8_t* const* planes, size_t count, size_t width, bool rotate, uint8_t* elements) {
  HWY_DYNAMIC_DISPATCH(join)(planes, count, width, rotate, elements);
}

void stream_out(const uint8_t* bytes, size_t count, uint8_t* destination) {
  HWY_DYNAMIC_DISPATCH(stream_out)(bytes, count, destination);
}

void subtract(const uint8_t* elements, const uint8_t* base, size_t count, size_t width, uint8_t* differences) {
  HWY_DYNAMIC_DISPATCH(subtract)(elements, base, count, width, differences);
}

void add(const uint8_t* differences, size_t count, size_t width, uint8_t* base) {
  HWY_DYNAMIC_DISPATCH(add)(differences, count, width, base);
}

void finish_streaming() { hwy::FlushStream(); }

}  // namespace cairn::plugin::planes
#endif
