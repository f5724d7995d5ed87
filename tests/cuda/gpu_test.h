// Tests that use only CUDA's API run twice: on the double in CI, and on a GPU under `make test-gpu`.
#pragma once

#include <cuda_runtime_api.h>
#include <gmock/gmock.h>

#include <span>

#include "state/device.h"

namespace cairn::test {

/// double/ and hardware/ each define this class's methods.
class GpuTest : public testing::Test {
 protected:
  /// Skips the test where there is no GPU.
  void SetUp() override;
  /// Fails the test if CUDA was misused.
  void TearDown() override;
};

/// Has what comes next on a stream start late, as behind a long kernel.
void keep_busy(cudaStream_t stream);

using Bytes = std::vector<std::byte>;

/// Throws unless `result` is success.
void must(cudaError_t result);

/// A GPU as a training program has it: one stream to compute on, and Cairn's queue beside it.
class Gpu {
 public:
  /// With `own_stream`, training is not on the default stream.
  explicit Gpu(int index = 0, bool own_stream = false);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu();

  /// Device memory that lasts as long as this object, and has these contents already.
  std::byte* upload(std::span<const std::byte> contents);
  /// The copy has finished when this returns.
  void overwrite(std::byte* address, std::span<const std::byte> contents) const;
  /// Queues training's work: to overwrite device memory.
  void compute(std::byte* to, const std::byte* from, size_t size) const;
  /// Waits for training's work, as reading a loss does.
  void synchronize() const;
  /// What training would see.
  Bytes download(const std::byte* address, size_t size) const;

  cudaStream_t training = nullptr;
  std::shared_ptr<Device> queue;

 private:
  std::vector<void*> allocations_;
};

}  // namespace cairn::test
