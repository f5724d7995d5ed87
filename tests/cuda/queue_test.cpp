// The queue of copies by itself.
#include <cstring>

#include "base/pages.h"
#include "cuda/gpu_test.h"

namespace cairn::test {
namespace {

/// Long enough on a GPU that unordered work would overtake the copy.
constexpr size_t kCopySize = 8 << 20;

class QueueTest : public GpuTest, public testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    gpu_.emplace(0, GetParam());
    tensor_ = gpu_->upload(old_);
    update_ = gpu_->upload(new_);
    pages_.reserve(kCopySize);
    host_ = {pages_.data(), kCopySize};
    pin_ = queue().pin(host_);
  }

  void TearDown() override {
    pin_.reset();
    gpu_.reset();
    GpuTest::TearDown();
  }

  Device& queue() { return *gpu_->queue; }
  void update() { gpu_->compute(tensor_, update_, kCopySize); }
  static bool holds(const std::byte* bytes, const Bytes& expected) {
    return std::memcmp(bytes, expected.data(), expected.size()) == 0;
  }
  static Bytes filled(int value) {
    const std::string text(kCopySize, static_cast<char>(value));
    const auto bytes = std::as_bytes(std::span(text));
    return {bytes.data(), bytes.data() + bytes.size()};
  }

  const Bytes old_ = filled(1);
  const Bytes new_ = filled(2);
  std::optional<Gpu> gpu_;
  std::byte* tensor_ = nullptr;
  std::byte* update_ = nullptr;
  Pages pages_;
  std::span<std::byte> host_;
  std::shared_ptr<void> pin_;
};

TEST_P(QueueTest, ACopySeesTheLastUpdate) {
  keep_busy(gpu_->training);
  update();
  queue().follow_training();
  queue().copy_to_host(host_, tensor_);
  queue().wait();
  EXPECT_TRUE(holds(host_.data(), new_));
}

TEST_P(QueueTest, TheNextUpdateWaitsForACopy) {
  keep_busy(gpu_->training);
  queue().follow_training();
  queue().copy_to_host(host_, tensor_);
  queue().hold_training();
  update();
  gpu_->synchronize();
  queue().wait();
  EXPECT_TRUE(holds(host_.data(), old_));
}

TEST_P(QueueTest, ALoadIsNotOverwrittenByEarlierWork) {
  std::memcpy(host_.data(), old_.data(), kCopySize);
  keep_busy(gpu_->training);
  update();
  queue().follow_training();
  queue().copy_from_host(tensor_, host_);
  queue().wait();
  EXPECT_TRUE(holds(gpu_->download(tensor_, kCopySize).data(), old_));
}

TEST_P(QueueTest, UnpinningWaitsForCopies) {
  keep_busy(gpu_->training);
  queue().follow_training();
  queue().copy_to_host(host_, tensor_);
  queue().copy_to_host(host_.first(0), nullptr);
  pin_.reset();
  EXPECT_TRUE(holds(host_.data(), old_));
}

TEST_P(QueueTest, MemoryStaysPinnedUntilItsLastPinGoes) {
  pin_ = queue().pin(host_);
  queue().copy_to_host(host_, tensor_);
  queue().wait();
  EXPECT_TRUE(holds(host_.data(), old_));
}

INSTANTIATE_TEST_SUITE_P(TrainingOn, QueueTest, testing::Bool(),
                         [](const auto& info) { return info.param ? "ItsOwnStream" : "TheDefaultStream"; });

}  // namespace
}  // namespace cairn::test
