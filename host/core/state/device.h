// What the core needs from an accelerator. host/cuda implements it for CUDA.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace cairn {

/// A queue of copies between host memory and one device, beside the queue that training computes on. Copies
/// run in order, and finish some time after the call. Thread-safe. Failures throw an Error.
class Device {
 public:
  virtual ~Device() = default;

  /// Lets the device reach host memory by itself, until the result is released. The memory is page-aligned. Where
  /// the system refuses to pin it, copies still work, but the call that queues one may block.
  virtual std::shared_ptr<void> pin(std::span<std::byte> host) = 0;

  /// Later copies wait for all the work that training has queued so far. For the training thread.
  virtual void follow_training() = 0;
  /// Training's later work waits for all the copies queued so far, but the caller does not. For the training thread.
  virtual void hold_training() = 0;

  /// Queues a copy to pinned memory.
  virtual void copy_to_host(std::span<std::byte> host, const std::byte* address) = 0;
  /// Queues a copy from pinned memory.
  virtual void copy_from_host(std::byte* address, std::span<const std::byte> host) = 0;
  /// Returns once all the copies queued so far have finished, or throws if one has failed. Either way, none is
  /// still running. After a failure, it throws every time.
  virtual void wait() = 0;
};

}  // namespace cairn
