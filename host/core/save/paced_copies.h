#pragma once

#include <future>
#include <mutex>
#include <vector>

#include "state/device.h"

namespace cairn {

/// Copies from one device to the host, which a thread queues a batch at a time. A GPU runs all copies to the host in
/// turn, whatever their stream. So if a whole snapshot were queued at once, training would wait for all of it as soon
/// as it read a number, such as its loss.
class PacedCopies {
 public:
  /// About a millisecond on PCIe, which is still long beside the pause between two batches.
  static constexpr size_t kBatchBytes = size_t{32} << 20;

  struct Copy {
    std::span<std::byte> host;
    const std::byte* address;
  };

  /// Starts the thread.
  PacedCopies(std::shared_ptr<Device> device, std::vector<Copy> copies);
  PacedCopies(const PacedCopies&) = delete;
  PacedCopies& operator=(const PacedCopies&) = delete;
  ~PacedCopies() { queued_.wait(); }

  /// Queues all that is left, and does not wait for the device. For when training has to wait for the copies anyway.
  void queue_the_rest() { queue(SIZE_MAX); }
  /// Is ready once every copy has been queued, or one has failed.
  const std::shared_future<void>& queued() const { return queued_; }

 private:
  /// Queues up to that many bytes, and says whether more are left.
  bool queue(size_t bytes);

  std::shared_ptr<Device> device_;
  std::mutex mutex_;
  std::vector<Copy> copies_;  ///< what is left of each
  size_t next_ = 0;
  std::shared_future<void> queued_;
};

}  // namespace cairn
