#pragma once

#include <cstddef>

namespace cairn {

/// Like memcpy, for bytes that this thread will not read again soon. A large copy goes past the caches, which spares
/// reading the destination first and leaves them to training.
void copy_out(std::byte* destination, const std::byte* source, size_t count);

}  // namespace cairn
