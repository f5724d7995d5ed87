// A chunk: part of one region, with at most kPlaneSize bytes in each plane. It decodes with no other chunk.
#pragma once

#include <cstdint>
#include <span>

#include "planes/plane.h"

namespace cairn::plugin::planes {

enum class Form : uint8_t {
  whole = 0,
  difference = 1,  ///< from the same elements of the base
};

constexpr uint64_t max_stored_size(uint64_t plain_size) { return plain_size + (kMaxPlanes * kPlaneOverhead); }

/// The size of the buffer that encode_chunk needs.
constexpr uint64_t encoding_buffer_size(uint64_t plain_size) { return max_stored_size(plain_size) + (2 * kPlaneSize); }

struct EncodedChunk {
  Form form = Form::whole;
  Bytes stored;
  uint64_t checksum = 0;  ///< of the plain bytes, so that it also catches a wrong base
};

/// Encodes the chunk into `buffer`, in whichever form is smaller. `base` is null, or has as many bytes as `plain`.
EncodedChunk encode_chunk(Dtype dtype, Bytes plain, const char* base, int level, char* buffer);

/// For a difference, `plain` must hold the base's bytes beforehand. Throws Malformed, also for a wrong checksum.
void decode_chunk(Dtype dtype, const EncodedChunk& chunk, std::span<char> plain);

}  // namespace cairn::plugin::planes
