#include "cuda/pinning.h"

#include <map>
#include <mutex>

#include "base/text.h"
#include "cuda/calls.h"

namespace cairn::cuda {
namespace {

struct Registrations {
  std::mutex mutex;
  std::map<std::pair<std::byte*, size_t>, int> pins;
};

/// Never destroyed, since a static Checkpointer may outlive it.
Registrations& registrations() {
  static auto* const all = new Registrations;
  return *all;
}

/// Staging memory is pinned in the background, when the program may be capturing a graph. Unless this thread says
/// otherwise, CUDA refuses such a call then, and spoils the capture.
class BesideCaptures {
 public:
  BesideCaptures() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  BesideCaptures(const BesideCaptures&) = delete;
  BesideCaptures& operator=(const BesideCaptures&) = delete;
  ~BesideCaptures() { cudaThreadExchangeStreamCaptureMode(&mode_); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

}  // namespace

Pin::Pin(int device, std::span<std::byte> host) : device_(device), host_(host) {
  auto& [mutex, pins] = registrations();
  const std::scoped_lock lock(mutex);
  const std::pair key(host.data(), host.size());
  if (!pins.contains(key)) {
    const BesideCaptures relaxed;
    check(cudaHostRegister(host.data(), host.size(), cudaHostRegisterPortable), device,
          "pin " + format_size(host.size()) + " of host memory");
  }
  ++pins[key];
}

Pin::~Pin() {
  auto& [mutex, pins] = registrations();
  const std::scoped_lock lock(mutex);
  const auto found = pins.find({host_.data(), host_.size()});
  if (--found->second > 0) return;
  pins.erase(found);
  const BesideCaptures relaxed;
  clean_up(device_, "unpin host memory", [&] { return cudaHostUnregister(host_.data()); });
}

}  // namespace cairn::cuda
