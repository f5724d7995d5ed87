#include "state/pinned.h"

namespace cairn {

void PinnedPages::reserve(size_t size, std::span<const std::shared_ptr<Device>> devices) {
  if (size > pages_.size()) pins_.clear();
  pages_.reserve(size);
  for (const std::shared_ptr<Device>& device : devices) {
    if (size > 0 && !pins_.contains(device)) pins_.emplace(device, device->pin({pages_.data(), pages_.size()}));
  }
}

std::shared_ptr<std::byte> BounceBuffers::borrow(const std::shared_ptr<Device>& device) {
  std::unique_lock lock(mutex_);
  if (spare_.empty()) {
    spare_.reserve(all_.size() + 1);
    spare_.push_back(all_.emplace_back(std::make_unique<PinnedPages>()).get());
  }
  PinnedPages* const pages = spare_.back();
  pages->reserve(kSize, {&device, 1});
  spare_.pop_back();
  lock.unlock();
  return {pages->data(), [this, pages](std::byte* /*data*/) {
            const std::scoped_lock again(mutex_);
            spare_.push_back(pages);
          }};
}

}  // namespace cairn
