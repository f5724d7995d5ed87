#include "cuda/gpu_test.h"

#include "cuda/copy_queue.h"

namespace cairn::test {

void must(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(std::string("the test's own call: ") + cudaGetErrorName(result));
}

Gpu::Gpu(int index, bool own_stream) {
  must(cudaSetDevice(index));
  if (own_stream) must(cudaStreamCreateWithFlags(&training, cudaStreamNonBlocking));
  queue = cuda::open_copy_queue(index, [stream = training] { return stream; });
}

// A test may have broken the device on purpose, so results are ignored.
Gpu::~Gpu() {
  cudaStreamSynchronize(training);
  for (void* address : allocations_) cudaFree(address);
  if (training != nullptr) cudaStreamDestroy(training);
}

std::byte* Gpu::upload(std::span<const std::byte> contents) {
  must(cudaMalloc(&allocations_.emplace_back(), contents.size()));
  auto* const address = static_cast<std::byte*>(allocations_.back());
  overwrite(address, contents);
  return address;
}

void Gpu::overwrite(std::byte* address, std::span<const std::byte> contents) const {
  must(cudaMemcpyAsync(address, contents.data(), contents.size(), cudaMemcpyHostToDevice, nullptr));
  must(cudaStreamSynchronize(nullptr));
}

void Gpu::compute(std::byte* to, const std::byte* from, size_t size) const {
  must(cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, training));
}

void Gpu::synchronize() const { must(cudaStreamSynchronize(training)); }

Bytes Gpu::download(const std::byte* address, size_t size) const {
  Bytes contents(size);
  synchronize();
  must(cudaMemcpyAsync(contents.data(), address, size, cudaMemcpyDeviceToHost, nullptr));
  must(cudaStreamSynchronize(nullptr));
  return contents;
}

}  // namespace cairn::test
