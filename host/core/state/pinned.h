// Host memory that devices can copy to and from.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "base/pages.h"
#include "state/device.h"

namespace cairn {

/// Pinning is slow, so the pins last as long as the memory does.
class PinnedPages {
 public:
  /// Makes room for `size` bytes that `devices` can reach. The contents are kept only if there was room.
  void reserve(size_t size, std::span<const std::shared_ptr<Device>> devices);
  std::byte* data() const { return pages_.data(); }

 private:
  Pages pages_;
  std::map<std::shared_ptr<Device>, std::shared_ptr<void>> pins_;
};

/// Small pinned buffers, for copies to memory that is not pinned. Thread-safe.
class BounceBuffers {
 public:
  static constexpr size_t kSize = size_t{4} << 20;

  /// Releasing the result returns the buffer, which must happen before this object is destroyed.
  std::shared_ptr<std::byte> borrow(const std::shared_ptr<Device>& device);

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<PinnedPages>> all_;
  std::vector<PinnedPages*> spare_;
};

}  // namespace cairn
