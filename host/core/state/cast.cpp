#include "state/cast.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/copy.h"

namespace cairn {
namespace {

struct Bfloat16 {
  uint16_t bits;

  Bfloat16() = default;
  explicit Bfloat16(float value) {
    constexpr uint16_t kQuietNan = 0x7fc0;
    const auto wide = std::bit_cast<uint32_t>(value);
    const uint32_t to_nearest_even = 0x7fffU + ((wide >> 16U) & 1U);
    bits = std::isnan(value) ? kQuietNan : static_cast<uint16_t>((wide + to_nearest_even) >> 16U);
  }
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16U); }
};

/// The compiler's own conversion to _Float16 is a call for each element, unless it may assume F16C.
struct Float16 {
  uint16_t bits;

  Float16() = default;
  explicit Float16(float value) {
    constexpr int32_t kRebias = (127 - 15) << 23U;
    constexpr int32_t kLeastNormal = kRebias + (1 << 23U);
    const auto wide = std::bit_cast<uint32_t>(value);
    const uint32_t size = wide & 0x7fffffffU;
    const uint32_t to_nearest_even = 0xfffU + ((size >> 13U) & 1U);
    const auto normal = std::min(static_cast<int32_t>((size - kRebias + to_nearest_even) >> 13U), 0x7c00);
    // Next to 0.5, floats are as far apart as the subnormals are, so the addition does the rounding.
    const int32_t subnormal = std::bit_cast<int32_t>(std::bit_cast<float>(size) + 0.5F) - std::bit_cast<int32_t>(0.5F);
    const uint32_t is_subnormal = static_cast<int32_t>(size) < kLeastNormal ? UINT32_MAX : 0;
    const uint32_t payload = static_cast<int32_t>(size) > 0x7f800000 ? 0x200U | ((size >> 13U) & 0x3ffU) : 0;
    bits = static_cast<uint16_t>(((wide >> 16U) & 0x8000U) | (subnormal & is_subnormal) | (normal & ~is_subnormal) |
                                 payload);
  }
  explicit operator float() const { return static_cast<float>(std::bit_cast<_Float16>(bits)); }
};

template <typename T>
T load(const std::byte* data, size_t index) {
  T value;
  std::memcpy(&value, data + (index * sizeof(T)), sizeof(T));
  return value;
}

template <typename Visit>
void with_type(Dtype dtype, Visit visit) {
  if (dtype == kFloat32) return visit(float{});
  if (dtype == kFloat64) return visit(double{});
  if (dtype == kFloat16) return visit(Float16{});
  visit(Bfloat16{});
}

/// A fixed length and no aliasing, so that the loop vectorizes at -O2.
template <typename From, typename To, size_t kCount>
void cast_run(const std::byte* source, std::byte* destination) {
  std::array<To, kCount> run;
  // PyTorch takes doubles through float too.
  for (size_t i = 0; i < kCount; ++i) run[i] = static_cast<To>(static_cast<float>(load<From>(source, i)));
  std::memcpy(destination, run.data(), sizeof run);
}

template <typename Bits>
bool no_exponent_is_full(const std::byte* data, size_t count, Bits exponent) {
  // Runs of a fixed length and no early exit, so that the loop vectorizes at -O2.
  constexpr size_t kRun = 256;
  Bits found = 0;
  const auto look_at = [&](size_t i) {
    found |= static_cast<Bits>((load<Bits>(data, i) & exponent) + (exponent & -exponent));
  };
  size_t done = 0;
  for (; done + kRun <= count; done += kRun) {
    for (size_t i = 0; i < kRun; ++i) look_at(done + i);
  }
  for (; done < count; ++done) look_at(done);
  // Only a full exponent carries into the sign.
  return std::countl_zero(found) > 0;
}

}  // namespace

void cast(const std::byte* source, Dtype from, std::byte* destination, Dtype to, size_t count) {
  if (from == to) return copy_out(destination, source, count * element_size(from));
  with_type(from, [&]<typename From>(From) {
    with_type(to, [&]<typename To>(To) {
      constexpr size_t kRun = 64;
      size_t i = 0;
      for (; i + kRun <= count; i += kRun)
        cast_run<From, To, kRun>(source + (i * sizeof(From)), destination + (i * sizeof(To)));
      for (; i < count; ++i) cast_run<From, To, 1>(source + (i * sizeof(From)), destination + (i * sizeof(To)));
    });
  });
}

bool all_finite(const std::byte* data, Dtype dtype, size_t count) {
  if (dtype == kFloat16) return no_exponent_is_full<uint16_t>(data, count, 0x7c00);
  if (dtype == kBfloat16) return no_exponent_is_full<uint16_t>(data, count, 0x7f80);
  if (dtype == kFloat32) return no_exponent_is_full<uint32_t>(data, count, 0x7f800000);
  if (dtype == kFloat64) return no_exponent_is_full<uint64_t>(data, count, 0x7ff0000000000000);
  return true;
}

std::optional<double> element_value(const std::byte* element, Dtype dtype) {
  if (is_castable(dtype)) {
    double value = 0;
    cast(element, dtype, reinterpret_cast<std::byte*>(&value), kFloat64, 1);
    return value;
  }
  if (!is_integral(dtype)) return std::nullopt;
  uint64_t bits = 0;
  std::memcpy(&bits, element, element_size(dtype));
  if (dtype.code != CAIRN_INT) return static_cast<double>(bits);
  const unsigned unused = 64U - dtype.bits;
  return static_cast<double>(static_cast<int64_t>(bits << unused) >> unused);
}

}  // namespace cairn
