#include "cuda/copy_queue.h"

#include <atomic>

#include "base/log.h"
#include "cairn/error.h"
#include "cuda/calls.h"
#include "cuda/pinning.h"

namespace cairn::cuda {
namespace {

/// Marks the work queued on a stream so far. Each use makes its own, so threads share nothing. CUDA keeps an event
/// that is destroyed early for as long as a stream waits for it.
class Event {
 public:
  Event(int device, unsigned flags) : device_(device) {
    check(cudaEventCreateWithFlags(&event_, flags | cudaEventDisableTiming), device, "create an event");
  }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() {
    clean_up(device_, "destroy an event", [this] { return cudaEventDestroy(event_); });
  }

  cudaEvent_t record(cudaStream_t stream) {
    check(cudaEventRecord(event_, stream), device_, "record an event");
    return event_;
  }

 private:
  int device_;
  cudaEvent_t event_ = nullptr;
};

class CopyQueue final : public Device, public std::enable_shared_from_this<CopyQueue> {
 public:
  CopyQueue(int device, TrainingStream training_stream)
      : device_(device), training_stream_(std::move(training_stream)) {
    note_training_thread();
    const OnDevice selected(device_);
    // Any other kind of stream would take turns with the default one, on which LibTorch trains.
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), device_, "create a stream");
  }
  CopyQueue(const CopyQueue&) = delete;
  CopyQueue& operator=(const CopyQueue&) = delete;
  ~CopyQueue() override {
    clean_up(device_, "destroy a stream", [this] { return cudaStreamDestroy(stream_); });
  }

  std::shared_ptr<void> pin(std::span<std::byte> host) override {
    if (host.empty()) return nullptr;
    // The memory may be freed next, so nothing may still be on its way there.
    return std::shared_ptr<Pin>(pin_or_warn(host).release(), [queue = shared_from_this()](const Pin* pin) {
      queue->drain();
      delete pin;
    });
  }

  void follow_training() override { order(training_stream_(), stream_); }
  void hold_training() override { order(stream_, training_stream_()); }

  void copy_to_host(std::span<std::byte> host, const std::byte* address) override {
    copy(host.data(), address, host.size(), cudaMemcpyDeviceToHost);
  }

  void copy_from_host(std::byte* address, std::span<const std::byte> host) override {
    copy(address, host.data(), host.size(), cudaMemcpyHostToDevice);
  }

  void wait() override {
    try {
      const OnDevice selected(device_);
      // To wait for the stream would spin, on a core that training could use. This kind of event sleeps.
      Event done(device_, cudaEventBlockingSync);
      remember(cudaEventSynchronize(done.record(stream_)));
      check(failure_, device_, "finish its copies");
    } catch (...) {
      drain();
      throw;
    }
  }

 private:
  /// Some sandboxes and memory limits forbid pinning. CUDA copies pageable memory too, so the run can go on.
  std::unique_ptr<Pin> pin_or_warn(std::span<std::byte> host) {
    const OnDevice selected(device_);
    try {
      return std::make_unique<Pin>(device_, host);
    } catch (const Error& error) {
      if (!warned_of_pinning_.test_and_set()) {
        log::warning("{} Cairn goes on with pageable memory, so its copies are slower and training may wait for them.",
                     error.what());
      }
      return nullptr;
    }
  }

  /// What `second` is given from now on waits for what `first` has been given so far.
  void order(cudaStream_t first, cudaStream_t second) const {
    note_training_thread();
    const OnDevice selected(device_);
    Event reached(device_, cudaEventDefault);
    check(cudaStreamWaitEvent(second, reached.record(first), 0), device_, "order its copies with training");
  }

  void copy(void* to, const void* from, size_t size, cudaMemcpyKind kind) const {
    if (size == 0) return;
    const OnDevice selected(device_);
    check(cudaMemcpyAsync(to, from, size, kind, stream_), device_,
          kind == cudaMemcpyDeviceToHost ? "copy a tensor to host memory" : "copy a tensor from host memory");
  }

  void drain() noexcept {
    clean_up(device_, "finish its copies", [this] { return remember(cudaStreamSynchronize(stream_)); });
  }

  /// Saves share the queue, so a failed copy need not be that of the thread that learns of it first.
  cudaError_t remember(cudaError_t result) {
    if (result != cudaSuccess) failure_ = result;
    return result;
  }

  int device_;
  TrainingStream training_stream_;
  cudaStream_t stream_ = nullptr;
  std::atomic<cudaError_t> failure_ = cudaSuccess;
  std::atomic_flag warned_of_pinning_;
};

}  // namespace

std::shared_ptr<Device> open_copy_queue(int device, TrainingStream training_stream) {
  return std::make_shared<CopyQueue>(device, std::move(training_stream));
}

}  // namespace cairn::cuda
