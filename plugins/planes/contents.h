// What a file's plain bytes mean, and how that cuts them into chunks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "cairn/plugin/base.hpp"

namespace cairn::plugin::planes {

/// The most bytes in a plane. It is one zstd block, and so has one Huffman table.
inline constexpr size_t kPlaneSize = size_t{128} << 10;
inline constexpr size_t kMaxPlanes = 4;

/// A type that is not split has a single plane, of all its bytes.
constexpr size_t plane_count(Dtype dtype) {
  return dtype == kBfloat16 || dtype == kFloat16 || dtype == kFloat32 ? element_size(dtype) : 1;
}

/// A range of the plain bytes. It is a tensor if it has a name, and otherwise other bytes, such as a header.
struct Region {
  std::string name;
  Dtype dtype{};
  Shape shape;

  static Region of_bytes(uint64_t count) { return {"", {CAIRN_UINT, 8}, {static_cast<int64_t>(count)}}; }

  uint64_t byte_count() const { return static_cast<uint64_t>(element_count(shape)) * element_size(dtype); }
  /// The plain size of the chunk that starts `offset` bytes into the region.
  uint64_t chunk_size(uint64_t offset) const {
    return std::min<uint64_t>(kPlaneSize * plane_count(dtype), byte_count() - offset);
  }
};

/// Where a chunk starts.
struct ChunkStart {
  size_t region = 0;
  uint64_t offset = 0;  ///< in bytes, from the start of the region
};

struct Contents {
  std::string model;
  std::vector<Region> regions;  ///< in order, with nothing between them

  /// Asks a base for its counterpart of the chunk at `start`.
  BaseRequest request_for(ChunkStart start, void* destination) const {
    const Region& region = regions[start.region];
    BaseRequest request = base_request(model, region.name, region.dtype, region.shape);
    request.begin = static_cast<int64_t>(start.offset / element_size(region.dtype));
    request.end = request.begin + static_cast<int64_t>(region.chunk_size(start.offset) / element_size(region.dtype));
    request.destination = destination;
    return request;
  }
};

}  // namespace cairn::plugin::planes
