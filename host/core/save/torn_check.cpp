#include "save/torn_check.h"

#include <array>
#include <cstring>

#include "base/checksum.h"

namespace cairn {

uint64_t tensor_fingerprint(uint64_t version, std::span<const std::byte> host_bytes) {
  constexpr uint64_t kSamples = 8;
  constexpr uint64_t kLength = 32;
  if (host_bytes.empty()) return version;
  if (host_bytes.size() <= kSamples * kLength) return checksum(host_bytes.data(), host_bytes.size(), version);
  // The samples are copied before any is hashed, so that their cache misses overlap.
  std::array<std::byte, kSamples * kLength> samples;
  const uint64_t stride = (host_bytes.size() - kLength) / (kSamples - 1) / kLength * kLength;
  for (uint64_t i = 0; i < kSamples; ++i) std::memcpy(&samples[i * kLength], &host_bytes[i * stride], kLength);
  return checksum(samples.data(), samples.size()) + version;
}

}  // namespace cairn
