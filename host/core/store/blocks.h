// Files are checksummed in blocks, so that a partial read verifies only what it reads.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/pages.h"

namespace cairn {

inline constexpr uint64_t kBlockSize = uint64_t{1} << 20;
/// How much one system call moves.
inline constexpr uint64_t kChunkSize = 8 * kBlockSize;
/// How far writes may lag and reads may run ahead: enough that each I/O thread always has the next one waiting.
inline constexpr size_t kChunksInFlight = 8;
/// The same for reads from a server, each of which spends much of its time waiting.
inline constexpr size_t kRemoteChunksInFlight = 14;

constexpr uint64_t block_count(uint64_t size) { return (size / kBlockSize) + (size % kBlockSize != 0 ? 1 : 0); }

struct FileRecord {
  std::string name;
  uint64_t size = 0;
  int rank = 0;                  ///< who wrote it
  std::vector<uint64_t> blocks;  ///< a checksum for each
};

/// Whether `name` stays inside whatever folder it is put under.
bool is_inner_name(std::string_view name);

/// kChunkSize bytes, reused once let go, since fresh pages cost more than the copy into them.
std::shared_ptr<Pages> borrow_chunk();

}  // namespace cairn
