// Highway converts where the CPU has an instruction for it, which on x86 came with AVX2. Elsewhere the compiler does,
// because Highway 1.0's emulation truncates and loses infinities.
#include "state/float16.h"

#include <cstdint>
#include <cstring>

// These loops are limited by memory's speed, so the other instruction sets of x86 would add only build time.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | (HWY_AVX2 - 1))

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "state/float16.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace cairn::HWY_NAMESPACE {

template <typename From, typename To>
void convert_each(const std::byte* source, std::byte* destination, size_t begin, size_t end) {
  for (size_t i = begin; i < end; ++i) {
    From value;
    std::memcpy(&value, source + (i * sizeof(From)), sizeof value);
    const auto converted = static_cast<To>(value);
    std::memcpy(destination + (i * sizeof(To)), &converted, sizeof converted);
  }
}

#if HWY_TARGET == HWY_AVX2
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Halves = hn::Rebind<hwy::float16_t, Floats>;
constexpr size_t kLanes = hn::MaxLanes(Floats());

// Elements may lie at any address, so they move as bytes.

template <typename Tag>
HWY_INLINE auto load_lanes(Tag tag, const std::byte* source) {
  return hn::BitCast(tag, hn::LoadU(hn::Repartition<uint8_t, Tag>(), reinterpret_cast<const uint8_t*>(source)));
}

template <typename Tag>
HWY_INLINE void store_lanes(Tag /*tag*/, hn::Vec<Tag> lanes, std::byte* destination) {
  const hn::Repartition<uint8_t, Tag> bytes;
  hn::StoreU(hn::BitCast(bytes, lanes), bytes, reinterpret_cast<uint8_t*>(destination));
}
#endif

void widen(const std::byte* source, std::byte* destination, size_t count) {
  size_t i = 0;
#if HWY_TARGET == HWY_AVX2
  for (; i + kLanes <= count; i += kLanes) {
    const auto halves = load_lanes(Halves(), source + (i * sizeof(_Float16)));
    store_lanes(Floats(), hn::PromoteTo(Floats(), halves), destination + (i * sizeof(float)));
  }
#endif
  convert_each<_Float16, float>(source, destination, i, count);
}

void narrow(const std::byte* source, std::byte* destination, size_t count) {
  size_t i = 0;
#if HWY_TARGET == HWY_AVX2
  for (; i + kLanes <= count; i += kLanes) {
    const auto floats = load_lanes(Floats(), source + (i * sizeof(float)));
    store_lanes(Halves(), hn::DemoteTo(Halves(), floats), destination + (i * sizeof(_Float16)));
  }
#endif
  convert_each<float, _Float16>(source, destination, i, count);
}

}  // namespace cairn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cairn {

HWY_EXPORT(widen);
HWY_EXPORT(narrow);

void float16_to_float32(const std::byte* source, std::byte* destination, size_t count) {
  HWY_DYNAMIC_DISPATCH(widen)(source, destination, count);
}

void float32_to_float16(const std::byte* source, std::byte* destination, size_t count) {
  HWY_DYNAMIC_DISPATCH(narrow)(source, destination, count);
}

}  // namespace cairn
#endif
