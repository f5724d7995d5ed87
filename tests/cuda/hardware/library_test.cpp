// The Checkpointer in a loop of one's own, with a stock optimizer on a GPU.
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/linear.h>
#include <torch/nn/modules/rnn.h>
#include <torch/optim.h>

#include "cairn/checkpointer.h"
#include "cuda/hardware/device_and_mode.h"
#include "cuda/hardware/presence.h"
#include "support/files.h"

namespace cairn::test {
namespace {

class Learner : public torch::nn::Module {
 public:
  Learner(const std::filesystem::path& dir, at::Device device, SaveMode mode)
      : device_(device),
        checkpoints_(
            Config{.dir = dir, .streams = {{.id = "a", .plugin = "ddp_full", .every = {.steps = 2}, .mode = mode}}}) {
    to(device);
    // Neither can be copied as it lies, and the first is more than one piece.
    columns_ = register_buffer("columns", at::zeros({1100, 2000}, device).slice(1, 0, 1000));
    transposed_ = register_buffer("transposed", at::zeros({5, 8}, device).t());
    optimizer_.emplace(parameters(), 1e-2);
    checkpoints_.track("net", *this, *optimizer_);
    step_ = checkpoints_.resume().step;
  }

  void train(int64_t resumed, int64_t last) {
    EXPECT_EQ(step_, resumed);
    for (; step_ < last; ++step_) {
      optimizer_->zero_grad();
      columns_.add_(at::rand(columns_.sizes(), device_));
      transposed_.add_(at::rand(transposed_.sizes(), device_));
      at::dropout(norm_(linear_(at::randn({4, 8}, device_))), 0.5, true).sin().sum().backward();
      checkpoints_.before_update();
      optimizer_->step();
      checkpoints_.end_step();
    }
  }

  /// All of the module and of Adam's moments, on the CPU.
  at::Tensor state() const {
    std::vector<at::Tensor> all = buffers();
    for (const at::Tensor& parameter : parameters()) {
      auto& slots =
          static_cast<torch::optim::AdamParamState&>(*optimizer_->state().at(parameter.unsafeGetTensorImpl()));
      EXPECT_EQ(slots.exp_avg().device(), parameter.device());
      all.insert(all.end(), {parameter.detach(), slots.exp_avg(), slots.exp_avg_sq()});
    }
    for (at::Tensor& tensor : all) tensor = tensor.cpu().flatten().to(at::kDouble);
    return at::cat(all);
  }

 private:
  at::Device device_;
  torch::nn::Linear linear_ = register_module("linear", torch::nn::Linear(8, 8));
  torch::nn::BatchNorm1d norm_ = register_module("norm", torch::nn::BatchNorm1d(8));
  at::Tensor columns_;
  at::Tensor transposed_;
  std::optional<torch::optim::Adam> optimizer_;
  Checkpointer checkpoints_;
  int64_t step_ = 0;
};

class LibraryTest : public testing::Test {
 protected:
  at::Tensor train(int64_t from, int64_t to, const std::string& dir, at::Device device,
                   SaveMode mode = SaveMode::overlap) {
    at::manual_seed(1);
    Learner learner(folder_ / dir, device, mode);
    learner.train(from, to);
    return learner.state();
  }

  /// Trains an LSTM that has dropout between its layers, and gives its weights.
  at::Tensor train_rnn(int64_t to, const std::string& dir, at::Device device) {
    at::manual_seed(1);
    torch::nn::LSTM rnn(torch::nn::LSTMOptions(8, 8).num_layers(2).dropout(0.5));
    rnn->to(device);
    torch::optim::Adam optimizer(rnn->parameters(), 1e-2);
    Checkpointer checkpoints(
        Config{.dir = folder_ / dir, .streams = {{.id = "a", .plugin = "ddp_full", .every = {.steps = 2}}}});
    checkpoints.track("rnn", *rnn, optimizer);
    for (int64_t step = checkpoints.resume().step; step < to; ++step) {
      optimizer.zero_grad();
      std::get<0>(rnn->forward(at::randn({5, 4, 8}, device))).sum().backward();
      checkpoints.before_update();
      optimizer.step();
      checkpoints.end_step();
    }
    return at::flatten_dense_tensors(rnn->parameters()).detach().cpu();
  }

  /// The remedy that docs/gpu.md gives for the random state that cuDNN keeps to itself.
  void expect_an_rnn_to_resume_exactly_without_cudnn(at::Device device) {
    at::globalContext().setUserEnabledCuDNN(false);
    train_rnn(3, "run", device);
    EXPECT_TRUE(at::equal(train_rnn(6, "run", device), train_rnn(6, "straight", device)));
    at::globalContext().setUserEnabledCuDNN(true);
  }

  const at::Device gpu_{at::kCUDA, 0};
  TemporaryFolder folder_;
};

TEST_F(LibraryTest, StateMovesBetweenTheCpuAndAGpuUnchanged) {
  if (count_gpus() == 0) GTEST_SKIP() << kNoGpu;
  const at::Tensor on_cpu = train(0, 2, "run", at::kCPU, SaveMode::sync);
  EXPECT_TRUE(at::equal(train(2, 2, "run", gpu_), on_cpu));
  const at::Tensor on_gpu = train(2, 4, "run", gpu_, SaveMode::sync);
  EXPECT_TRUE(at::equal(train(4, 4, "run", at::kCPU), on_gpu));
}

TEST_F(LibraryTest, AnRnnWithDropoutResumesExactlyOnCpus) { expect_an_rnn_to_resume_exactly_without_cudnn(at::kCPU); }

TEST_F(LibraryTest, AnRnnWithDropoutResumesExactlyOnAGpuWithoutCudnn) {
  if (count_gpus() == 0) GTEST_SKIP() << kNoGpu;
  expect_an_rnn_to_resume_exactly_without_cudnn(gpu_);
}

class LoopResumeTest : public LibraryTest, public testing::WithParamInterface<DeviceAndMode> {};

TEST_P(LoopResumeTest, IsExactOnAStreamOfItsOwn) {
  const bool on_gpu = GetParam().device == "cuda";
  if (on_gpu && count_gpus() == 0) GTEST_SKIP() << kNoGpu;
  const at::Device device = on_gpu ? gpu_ : at::Device(at::kCPU);
  c10::OptionalStreamGuard on_stream;
  if (on_gpu) on_stream.reset_stream(c10::impl::VirtualGuardImpl(at::kCUDA).getStreamFromGlobalPool(gpu_));
  const at::Tensor straight = train(0, 6, "straight", device, SaveMode::sync);
  train(0, 3, "run", device, GetParam().mode);
  EXPECT_TRUE(at::equal(train(2, 6, "run", device, GetParam().mode), straight));
}

INSTANTIATE_TEST_SUITE_P(On, LoopResumeTest, every_device_and_mode(), name_of_device_and_mode);

}  // namespace
}  // namespace cairn::test
