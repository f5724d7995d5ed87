// The Checkpointer in a loop of one's own, with a stock optimizer on a GPU.
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/linear.h>
#include <torch/optim.h>

#include "cairn/checkpointer.h"
#include "cuda/gpu_test.h"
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

class GpuLibraryTest : public GpuTest {
 protected:
  at::Tensor train(int64_t from, int64_t to, const std::string& dir, at::Device device,
                   SaveMode mode = SaveMode::overlap) {
    at::manual_seed(1);
    Learner learner(folder_ / dir, device, mode);
    learner.train(from, to);
    return learner.state();
  }

  const at::Device gpu_{at::kCUDA, 0};
  TemporaryFolder folder_;
};

TEST_F(GpuLibraryTest, ResumesExactlyFromABackgroundSaveOnAStreamOfItsOwn) {
  const c10::StreamGuard on_stream(c10::impl::VirtualGuardImpl(at::kCUDA).getStreamFromGlobalPool(gpu_));
  const at::Tensor straight = train(0, 6, "straight", gpu_);
  for (const SaveMode mode : {SaveMode::async, SaveMode::overlap}) {
    const std::string dir = mode == SaveMode::async ? "async" : "overlap";
    train(0, 3, dir, gpu_, mode);
    EXPECT_TRUE(at::equal(train(2, 6, dir, gpu_, mode), straight)) << dir;
  }
}

TEST_F(GpuLibraryTest, StateMovesBetweenTheCpuAndAGpuUnchanged) {
  const at::Tensor on_cpu = train(0, 2, "run", at::kCPU, SaveMode::sync);
  EXPECT_TRUE(at::equal(train(2, 2, "run", gpu_), on_cpu));
  const at::Tensor on_gpu = train(2, 4, "run", gpu_, SaveMode::sync);
  EXPECT_TRUE(at::equal(train(4, 4, "run", at::kCPU), on_gpu));
}

}  // namespace
}  // namespace cairn::test
