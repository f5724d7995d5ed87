// What only the double can show of the queue: errors, and which devices it touches.
#include "base/pages.h"
#include "cuda/double/machine.h"
#include "cuda/gpu_test.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

class QueueFaultsTest : public GpuTest {
 protected:
  QueueFaultsTest() { pages_.reserve(contents_.size()); }

  std::span<std::byte> host() const { return {pages_.data(), contents_.size()}; }

  const Bytes contents_{4096, std::byte{7}};
  Pages pages_;
};

TEST_F(QueueFaultsTest, AFailedCopyIsReportedByEveryWaitAndClearedForLibTorch) {
  Gpu gpu(1);
  const std::byte* tensor = gpu.upload(contents_);
  const auto pin = gpu.queue->pin(host());
  machine().faults.copy = 0;
  gpu.queue->copy_to_host(host(), tensor);
  EXPECT_THAT([&] { gpu.queue->wait(); }, Fails(Error::Kind::failed, "GPU 1 could not finish its copies", "ECC"));
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  machine().broken = cudaSuccess;
  EXPECT_THAT([&] { gpu.queue->wait(); }, Fails(Error::Kind::failed, "ECC"));
}

TEST_F(QueueFaultsTest, NoCopyIsRunningAfterWaitWhicheverCallFails) {
  Gpu gpu;
  const std::byte* tensor = gpu.upload(contents_);
  const auto pin = gpu.queue->pin(host());
  int failures = 0;
  for (int64_t call = 0; machine().faults.call < 0; ++call) {
    gpu.queue->copy_to_host(host(), tensor);
    machine().faults.call = call;
    try {
      gpu.queue->wait();
    } catch (const Error&) {
      ++failures;
    }
    EXPECT_EQ(machine().pinned.begin()->second.copies, 0) << "call " << call;
  }
  machine().faults = {};
  EXPECT_GE(failures, 4);
}

TEST_F(QueueFaultsTest, ABackgroundThreadMakesNoContextOnAnotherGpu) {
  Gpu gpu(1);
  const std::byte* tensor = gpu.upload(contents_);
  std::jthread([&] {
    const auto pin = gpu.queue->pin(host());
    gpu.queue->copy_to_host(host(), tensor);
    gpu.queue->wait();
  }).join();
  EXPECT_EQ(machine().contexts, std::set{1});
}

TEST_F(QueueFaultsTest, TwoGpusShareAPinAndTrainingKeepsItsCurrentDevice) {
  Gpu second(1);
  const std::byte* tensor = second.upload(contents_);
  const Gpu first(0);
  auto first_pin = first.queue->pin(host());
  const auto second_pin = second.queue->pin(host());
  first_pin.reset();
  second.queue->follow_training();
  second.queue->copy_to_host(host(), tensor);
  second.queue->wait();
  EXPECT_TRUE(std::ranges::equal(host(), contents_));
  int current = -1;
  must(cudaGetDevice(&current));
  EXPECT_EQ(current, 0);
}

}  // namespace
}  // namespace cairn::test
