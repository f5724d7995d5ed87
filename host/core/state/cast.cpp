#include "state/cast.h"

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
  if (dtype == kFloat16) return visit(_Float16{});
  visit(Bfloat16{});
}

template <typename Bits>
bool no_exponent_is_full(const std::byte* data, size_t count, Bits exponent) {
  // Runs of a fixed length and no early exit, so that the loop vectorizes at -O2.
  constexpr size_t kRun = 256;
  Bits found = 0;
  const auto look_at = [&](size_t i) { found |= static_cast<Bits>((load<Bits>(data, i) & exponent) + (exponent & -exponent)); };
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
      for (size_t i = 0; i < count; ++i) {
        // PyTorch takes doubles through float too.
        const auto value = static_cast<To>(static_cast<float>(load<From>(source, i)));
        std::memcpy(destination + (i * sizeof(To)), &value, sizeof(To));
      }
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
  if (dtype.code != CAIRN_INT && dtype.code != CAIRN_UINT && dtype.code != CAIRN_BOOL) return std::nullopt;
  uint64_t bits = 0;
  std::memcpy(&bits, element, element_size(dtype));
  if (dtype.code != CAIRN_INT) return static_cast<double>(bits);
  const unsigned unused = 64U - dtype.bits;
  return static_cast<double>(static_cast<int64_t>(bits << unused) >> unused);
}

}  // namespace cairn
