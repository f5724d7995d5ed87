#include "cuda/hardware/presence.h"

#include <thread>

#include "cuda/gpu_test.h"

namespace cairn::test {

int count_gpus() {
  int driver = 0;
  must(cudaDriverGetVersion(&driver));
  if (driver == 0) return 0;
  int count = 0;
  const cudaError_t result = cudaGetDeviceCount(&count);
  if (result == cudaErrorNoDevice) return 0;
  must(result);
  return count;
}

void GpuTest::SetUp() {
  if (count_gpus() == 0) GTEST_SKIP() << kNoGpu;
}

void GpuTest::TearDown() {
  if (IsSkipped()) return;
  EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
}

void keep_busy(cudaStream_t stream) {
  const auto pause = [](void* /*nothing*/) { std::this_thread::sleep_for(std::chrono::milliseconds(20)); };
  must(cudaLaunchHostFunc(stream, pause, nullptr));
}

}  // namespace cairn::test
