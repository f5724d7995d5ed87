#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace cairn::plugin {

template <typename Unsigned>
void append_little_endian(std::string& bytes, Unsigned value) {
  for (size_t i = 0; i < sizeof value; ++i) bytes += static_cast<char>(value >> (8 * i));
}

/// `bytes` must have sizeof(Unsigned) bytes at `offset`.
template <typename Unsigned>
Unsigned little_endian_at(std::string_view bytes, size_t offset) {
  Unsigned value = 0;
  for (size_t i = 0; i < sizeof value; ++i) value |= Unsigned{static_cast<uint8_t>(bytes[offset + i])} << (8 * i);
  return value;
}

}  // namespace cairn::plugin
