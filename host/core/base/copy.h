#pragma once

#include <cstddef>

namespace cairn {

/// Like memcpy, for bytes that this thread will not read again soon. A large copy bypasses the CPU's caches. That saves
/// reading the destination first, and leaves training's data in the caches.
void copy_out(std::byte* destination, const std::byte* source, size_t count);

}  // namespace cairn
