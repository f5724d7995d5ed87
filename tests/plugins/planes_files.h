// Tensors for the planes format, and its files in memory, below the plugin.
#pragma once

#include <gtest/gtest.h>

#include <bit>
#include <random>

#include "planes/planes.h"
#include "plugin/host_table.h"
#include "plugins/in_memory.h"

namespace cairn::plugin::planes {

inline constexpr Dtype kInt64{CAIRN_INT, 64};
inline constexpr size_t kChunk = kPlaneSize;  // in elements of a type that is split

inline Contents one_tensor(Dtype dtype, Bytes plain) {
  return {"default", {{"w", dtype, {static_cast<int64_t>(plain.size() / element_size(dtype))}}}};
}

inline MemoryBase base_of(MemoryBase::Tensors tensors) { return MemoryBase(std::move(tensors)); }

inline std::string compress(const Contents& contents, Bytes plain, std::optional<Base> base = {}) {
  std::string stored;
  const auto file = encoder(Host(host_table()), std::make_unique<MemoryEncoder>(stored), contents, base, 1);
  file->append(plain);
  file->close();
  return stored;
}

inline std::unique_ptr<Decoder> open(Bytes stored, std::optional<Base> base = {}) {
  return decoder(Host(host_table()), std::make_unique<MemoryDecoder>(stored), base);
}

inline std::string decompress(Bytes stored, std::optional<Base> base = {}) {
  const auto file = open(stored, base);
  return file->bytes(0, file->size());
}

/// "damaged: TEXT" or "other: TEXT". Empty if the file reads.
inline std::string failure_with(Bytes stored, std::optional<Base> base = {}) try {
  decompress(stored, base);
  return "";
} catch (const Error& error) {
  return (error.status() == CAIRN_DAMAGED ? "damaged: " : "other: ") + std::string(error.what());
}

/// The stored size as a share of the plain one, after checking the way back.
inline double share_after_round_trip(Dtype dtype, const std::string& plain, std::optional<Base> base = {}) {
  const std::string stored = compress(one_tensor(dtype, plain), plain, base);
  EXPECT_TRUE(decompress(stored, base) == plain) << dtype_name(dtype) << " of " << plain.size() << " bytes";
  return static_cast<double>(stored.size()) / static_cast<double>(plain.size());
}

template <typename Element, typename Make>
std::string elements(size_t count, Make make) {
  std::vector<Element> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = static_cast<Element>(make(i));
  return {reinterpret_cast<const char*>(values.data()), count * sizeof(Element)};
}

/// Rounds towards zero. Scaling moves fp32's exponent to where fp16 has it, subnormals included.
inline uint32_t half_bits(float value) {
  const auto bits = std::bit_cast<uint32_t>(value * 0x1p-112F);
  return ((bits >> 16) & 0x8000) | ((bits >> 13) & 0x7FFF);
}

/// Normally distributed, as trained weights nearly are.
inline std::string weights(Dtype dtype, size_t count, uint32_t seed = 1) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(0, 0.02F);
  const auto bits = [&] { return std::bit_cast<uint32_t>(normal(random)); };
  if (dtype == kFloat16) return elements<uint16_t>(count, [&](size_t) { return half_bits(normal(random)); });
  if (dtype == kBfloat16) return elements<uint16_t>(count, [&](size_t) { return bits() >> 16; });
  return elements<uint32_t>(count * dtype.bits / 32, [&](size_t) { return bits(); });
}

inline std::string noise(size_t count, uint32_t seed = 1) {
  std::mt19937 random(seed);
  return elements<uint16_t>(count, [&](size_t) { return random(); });
}

/// With the lowest bit of every `step`th element flipped.
inline std::string nudged(std::string plain, Dtype dtype, size_t step) {
  for (size_t i = 0; i < plain.size(); i += step * element_size(dtype)) plain[i] ^= 1;
  return plain;
}

}  // namespace cairn::plugin::planes
