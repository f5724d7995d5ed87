#include "parallel/device.h"

#include <ATen/Context.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <cstdlib>

#include "parallel/gpu_choice.h"

namespace cairn::trainer {

int64_t visible_gpus() {
  const at::CUDAHooksInterface& hooks = at::detail::getCUDAHooks();
  return hooks.isBuilt() ? hooks.deviceCount() : kNoCudaInLibTorch;
}

c10::Device select_gpu(int64_t index) {
  const c10::Device device(at::kCUDA, static_cast<c10::DeviceIndex>(index));
  c10::impl::VirtualGuardImpl(at::kCUDA).setDevice(device);
  return device;
}

void make_gpus_deterministic() {
  if (!at::detail::getCUDAHooks().isBuilt()) return;
  // cuBLAS repeats its results only with a workspace of fixed size.
  setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", /*replace=*/0);
  if (visible_gpus() == 0) return;
  at::globalContext().setDeterministicAlgorithms(true, /*warn_only=*/false);
  // That would also fill every new tensor, and the trainer reads none before writing it.
  at::globalContext().setDeterministicFillUninitializedMemory(false);
}

void seed_default_generators(c10::Device device, uint64_t seed) {
  for (const c10::Device place : {c10::Device(at::kCPU), device}) {
    at::Generator generator = at::globalContext().defaultGenerator(place);
    const std::scoped_lock lock(generator.mutex());
    generator.set_current_seed(seed);
  }
}

}  // namespace cairn::trainer
