// This process's GPUs, as LibTorch sees them. It all builds without CUDA.
#pragma once

#include <c10/core/Device.h>

#include <cstdint>

namespace cairn::trainer {

/// How many GPUs this process sees, or kNoCudaInLibTorch.
int64_t visible_gpus();

/// Makes a GPU the calling thread's current device.
c10::Device select_gpu(int64_t index);

/// Has LibTorch take kernels whose results repeat, if there is any GPU. It sets an environment variable, so call it
/// before any thread starts.
void make_gpus_deterministic();

/// Seeds the generator of `device`, and the CPU's, which every checkpoint holds too and which LibTorch would start at
/// random. Unlike at::manual_seed(), leaves other devices alone.
void seed_default_generators(c10::Device device, uint64_t seed);

}  // namespace cairn::trainer
