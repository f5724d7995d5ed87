#include "binding/copy_queues.h"

#include <atomic>
#include <map>

#include "base/fail.h"
#include "base/log.h"
#ifdef CAIRN_PYTHON_HAS_CUDA
#include "cuda/calls.h"
#include "cuda/copy_queue.h"
#endif

namespace cairn::python {
namespace {

struct Gpu {
  std::atomic<uintptr_t> training_stream = 0;
  bool opened = false;
  std::shared_ptr<Device> queue;
};

Gpu& gpu_numbered(int index) {
  // Never destroyed, since CUDA may be gone before static destructors run.
  static auto& gpus = *new std::map<int, Gpu>;
  return gpus[index];
}

#ifdef CAIRN_PYTHON_HAS_CUDA
std::shared_ptr<Device> open_queue(int index, const Gpu& gpu) {
  return cuda::open_copy_queue(index, [index, &gpu] {
    // The queue gives the calling thread its device back. On the engine's thread that would be device 0, where each
    // rank would then create a context.
    cuda::check(cudaSetDevice(index), index, "be selected");
    // NOLINTNEXTLINE(performance-no-int-to-ptr): PyTorch gives the stream as a number
    return reinterpret_cast<cudaStream_t>(gpu.training_stream.load());
  });
}
#else
std::shared_ptr<Device> open_queue(int /*index*/, const Gpu& /*gpu*/) {
  fail(Kind::failed, "this build of Cairn is for CPUs. docs/gpu.md says how to build it.");
}
#endif

}  // namespace

std::shared_ptr<Device> copy_queue_of(int gpu) {
  Gpu& known = gpu_numbered(gpu);
  if (known.opened) return known.queue;
  known.opened = true;
  try {
    known.queue = open_queue(gpu, known);
  } catch (const Error& error) {
    log::warning("{} PyTorch makes the copies instead, and training waits for them.", error.what());
  }
  return known.queue;
}

void set_training_stream(int gpu, uintptr_t stream) { gpu_numbered(gpu).training_stream = stream; }

}  // namespace cairn::python
