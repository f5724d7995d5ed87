#include "save/paced_copies.h"

#include <algorithm>

namespace cairn {

PacedCopies::PacedCopies(std::shared_ptr<Device> device, std::vector<Copy> copies)
    : device_(std::move(device)), copies_(std::move(copies)) {
  queued_ = std::async(std::launch::async, [this] {
    while (queue(kBatchBytes)) device_->wait();
  });
}

bool PacedCopies::queue(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  while (next_ < copies_.size() && bytes > 0) {
    Copy& copy = copies_[next_];
    const size_t size = std::min(bytes, copy.host.size());
    device_->copy_to_host(copy.host.first(size), copy.address);
    copy = {copy.host.subspan(size), copy.address + size};
    bytes -= size;
    if (copy.host.empty()) ++next_;
  }
  return next_ < copies_.size();
}

}  // namespace cairn
