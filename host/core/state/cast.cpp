#include "state/cast.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/copy.h"
#include "state/float16.h"

namespace cairn {
namespace {

/// Highway cannot stand in for this. Its version 1.0 truncates, and on some CPUs its later ones flush subnormals.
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

/// The length is fixed and nothing aliases, so that the loop vectorizes at -O2.
template <typename From, typename To, size_t kCount>
void convert_run(const std::byte* source, std::byte* destination) {
  std::array<To, kCount> run;
  for (size_t i = 0; i < kCount; ++i) run[i] = static_cast<To>(load<From>(source, i));
  std::memcpy(destination, run.data(), sizeof run);
}

template <typename From, typename To>
void convert_elements(const std::byte* source, std::byte* destination, size_t count) {
  constexpr size_t kRun = 64;
  size_t i = 0;
  for (; i + kRun <= count; i += kRun) {
    convert_run<From, To, kRun>(source + (i * sizeof(From)), destination + (i * sizeof(To)));
  }
  for (; i < count; ++i) convert_run<From, To, 1>(source + (i * sizeof(From)), destination + (i * sizeof(To)));
}

/// Infinities and NaNs are the values whose exponent has every bit set.
template <typename Bits, Bits kExponent>
bool all_finite_as(const std::byte* data, size_t count) {
  // Runs of a fixed length and no early exit, so that the loop vectorizes at -O2.
  constexpr size_t kRun = 256;
  Bits found = 0;
  const auto look_at = [&](size_t i) {
    found |= static_cast<Bits>((load<Bits>(data, i) & kExponent) + (kExponent & -kExponent));
  };
  size_t done = 0;
  for (; done + kRun <= count; done += kRun) {
    for (size_t i = 0; i < kRun; ++i) look_at(done + i);
  }
  for (; done < count; ++done) look_at(done);
  // Only a full exponent carries into the sign.
  return std::countl_zero(found) > 0;
}

/// What it takes to cast a dtype. Every cast goes through float32, as PyTorch's casts to 16 bits do.
struct FloatType {
  Dtype dtype;
  void (*to_float32)(const std::byte* source, std::byte* destination, size_t count);
  void (*from_float32)(const std::byte* source, std::byte* destination, size_t count);
  bool (*all_finite)(const std::byte* data, size_t count);
};

constexpr auto kFloatTypes = std::to_array<FloatType>({
    {kFloat32, convert_elements<float, float>, convert_elements<float, float>, all_finite_as<uint32_t, 0x7f800000>},
    {kBfloat16, convert_elements<Bfloat16, float>, convert_elements<float, Bfloat16>, all_finite_as<uint16_t, 0x7f80>},
    {kFloat16, float16_to_float32, float32_to_float16, all_finite_as<uint16_t, 0x7c00>},
    {kFloat64, convert_elements<double, float>, convert_elements<float, double>,
     all_finite_as<uint64_t, 0x7ff0000000000000>},
});

static_assert(std::ranges::all_of(kDtypes,
                                  [](const NamedDtype& known) {
                                    return is_castable(known.dtype) ==
                                           (std::ranges::count(kFloatTypes, known.dtype, &FloatType::dtype) == 1);
                                  }),
              "kFloatTypes needs one row for each dtype for which is_castable holds");

const FloatType& float_type(Dtype dtype) { return *std::ranges::find(kFloatTypes, dtype, &FloatType::dtype); }

}  // namespace

void cast(const std::byte* source, Dtype from, std::byte* destination, Dtype to, size_t count) {
  if (from == to) return copy_out(destination, source, count * element_size(from));
  if (from == kFloat32) return float_type(to).from_float32(source, destination, count);
  if (to == kFloat32) return float_type(from).to_float32(source, destination, count);
  constexpr size_t kStep = 256;
  std::array<std::byte, kStep * sizeof(float)> floats;
  for (size_t done = 0; done < count; done += kStep) {
    const size_t step = std::min(kStep, count - done);
    float_type(from).to_float32(source + (done * element_size(from)), floats.data(), step);
    float_type(to).from_float32(floats.data(), destination + (done * element_size(to)), step);
  }
}

bool all_finite(const std::byte* data, Dtype dtype, size_t count) {
  return !is_castable(dtype) || float_type(dtype).all_finite(data, count);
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
