#include "base/checksum.h"

#include <fmt/format.h>

#include <charconv>
#include <random>

#include "xxh3/xxh3.h"

namespace cairn {

uint64_t checksum(const void* data, size_t count, uint64_t seed) { return Xxh3::of(data, count, seed); }

std::string to_hex(uint64_t value) { return fmt::format("{:016x}", value); }

std::optional<uint64_t> from_hex(std::string_view text) {
  if (text.size() != kHexDigits || text.find_first_not_of("0123456789abcdef") != std::string_view::npos) {
    return std::nullopt;
  }
  uint64_t value = 0;
  std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), value, 16);
  return value;
}

std::string unique_token() {
  std::random_device device;
  return to_hex(std::uniform_int_distribution<uint64_t>()(device));
}

}  // namespace cairn
