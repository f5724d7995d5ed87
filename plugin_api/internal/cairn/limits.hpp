// Limits on what a file may hold, so that a hostile one cannot exhaust its reader's time or memory. The shipped plugins
// and the host share this header, and it is not installed.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cairn {

inline constexpr size_t kMaxDimensions = 64;
/// Bytes of a tensor's or a file's name.
inline constexpr size_t kMaxNameSize = 4096;
/// Bytes of a file that the host reads whole: a manifest, a rank's values or an attachment.
inline constexpr uint64_t kMaxWholeFileSize = uint64_t{256} << 20;
/// Bytes of all the side files that are taken from one folder with no checksums. They are held in memory, and go
/// into every checkpoint.
inline constexpr uint64_t kMaxSideFilesSize = uint64_t{1} << 30;
/// The most tensors, files or ranks, and so the most entries in any list or object in JSON.
inline constexpr size_t kMaxEntries = 1'000'000;
/// Bytes of a header, an index or a config. It is safetensors' own limit.
inline constexpr uint64_t kMaxJsonSize = 100'000'000;
inline constexpr size_t kMaxJsonDepth = 64;
inline constexpr size_t kMaxJsonValues = 20'000'000;

}  // namespace cairn
