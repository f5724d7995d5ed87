// A training job whose state is on a GPU, for the real Engine and with no LibTorch.
#pragma once

#include "core/plain_state.h"
#include "cuda/gpu_test.h"

namespace cairn::test {

/// Weights, a slot, and a buffer that the forward pass changes, all in fp32. One small weight stays on the host.
/// After step N, every element has a value that depends on N and its place, and that bf16 holds exactly.
class GpuJob final : public Tracked {
 public:
  static constexpr int kSteps = 4;

  /// `elements` is the size of the largest weight, and of its slot.
  GpuJob(const Config& config, int64_t elements, int gpu_index = 0);
  GpuJob(const GpuJob&) = delete;
  GpuJob& operator=(const GpuJob&) = delete;
  ~GpuJob() override;

  /// Each queues its work behind a long kernel, and does not wait for it.
  void forward();
  void update();
  /// Whole steps, each of which reads its loss as a real one does.
  void train_to(int64_t step);

  /// The titles of the tensors that are not as they were after `step`. An export has no slots.
  std::vector<std::string> unlike(int64_t step, LoadMode mode = LoadMode::train);

  std::vector<std::string> names() const override { return {"default"}; }
  std::vector<std::string> models() const override { return names(); }
  std::vector<Attachment> attachments() const override { return {{"default", "config.json", "{}"}}; }
  LocalState capture(const std::vector<std::string>& names) override;
  Restore prepare(const std::vector<std::string>& names, const Stored& stored) override;

  Gpu gpu;
  /// Reset it to see all that its destructor does.
  std::optional<Engine> engine;

 private:
  struct Tensor {
    Declaration declaration;
    Bytes values;          ///< those after step N start at element N
    std::byte* on_device;  ///< a copy of `values`
    std::byte* address;
    size_t size;
  };
  class Access;

  void add(const TensorInfo& info);
  void advance(bool buffers);

  Alone group_;
  std::deque<Tensor> tensors_;
  PlainState host_;
};

}  // namespace cairn::test
