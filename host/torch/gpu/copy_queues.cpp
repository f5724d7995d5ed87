#include "gpu/copy_queues.h"

#ifdef CAIRN_TORCH_HAS_CUDA
#include <c10/cuda/CUDAStream.h>

#include <map>
#include <mutex>

#include "cuda/copy_queue.h"

std::shared_ptr<cairn::Device> cairn::copy_queue_of(c10::Device device) {
  if (!device.is_cuda()) return nullptr;
  static std::mutex mutex;
  // Never destroyed, since CUDA may be gone before static destructors run.
  static auto& queues = *new std::map<c10::DeviceIndex, std::shared_ptr<Device>>;
  const std::scoped_lock lock(mutex);
  const c10::DeviceIndex index = device.index();
  std::shared_ptr<Device>& queue = queues[index];
  if (!queue) queue = cuda::open_copy_queue(index, [index] { return c10::cuda::getCurrentCUDAStream(index).stream(); });
  return queue;
}
#else
#include <atomic>

#include "base/log.h"

std::shared_ptr<cairn::Device> cairn::copy_queue_of(c10::Device device) {
  static std::atomic_flag warned;
  if (device.is_cuda() && !warned.test_and_set()) {
    log::warning(
        "this build of Cairn is for CPUs, so its copies from the GPU block. docs/gpu.md says how to build it.");
  }
  return nullptr;
}
#endif
