#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cairn {

/// XXH3, 64 bits.
uint64_t checksum(const void* data, size_t count, uint64_t seed = 0);
inline uint64_t checksum(std::string_view text) { return checksum(text.data(), text.size()); }

inline constexpr size_t kHexDigits = 16;

/// Always kHexDigits long, in lower case.
std::string to_hex(uint64_t value);
/// Takes only what to_hex gives.
std::optional<uint64_t> from_hex(std::string_view text);

/// A random name that no other process will pick. It does not use training's random generators.
std::string unique_token();

}  // namespace cairn
