#include "cuda/gpu_job.h"

#include <cstring>

#include "state/cast.h"

namespace cairn::test {

/// What host/torch gives the core for a contiguous CUDA tensor.
class GpuJob::Access final : public Memory {
 public:
  Access(const Gpu& gpu, const Tensor& tensor) : gpu_(gpu), tensor_(tensor) {}

  std::shared_ptr<Device> device() const override { return gpu_.queue; }
  std::shared_ptr<const std::byte> read() const override { return {std::shared_ptr<void>(), tensor_.address}; }
  uint64_t version() const override { return 0; }

  std::byte* begin_write(Dtype dtype) override {
    dtype_ = dtype;
    if (dtype == info().dtype) return tensor_.address;
    incoming_.resize(count() * element_size(dtype));
    return incoming_.data();
  }

  void end_write() override {
    if (incoming_.empty()) return;
    Bytes converted(tensor_.size);
    cast(incoming_.data(), dtype_, converted.data(), info().dtype, count());
    gpu_.overwrite(tensor_.address, converted);
  }

 private:
  const TensorInfo& info() const { return tensor_.declaration.info; }
  int64_t count() const { return element_count(info().shape); }

  const Gpu& gpu_;
  const Tensor& tensor_;
  Dtype dtype_{};
  Bytes incoming_;
};

GpuJob::GpuJob(const Config& config, int64_t elements, int gpu_index) : gpu(gpu_index) {
  add({.model = "default", .name = "large", .shape = {elements}});
  add({.model = "default", .name = "large", .slot = "exp_avg", .role = Role::slot, .shape = {elements}});
  add({.model = "default", .name = "odd", .shape = {3, 7}});
  add({.model = "default", .name = "running_mean", .role = Role::buffer, .shape = {1000}});
  host_.add({.model = "default", .name = "on_host", .shape = {1}});
  engine.emplace(config, Mesh(), group_, group_, *this);
}

GpuJob::~GpuJob() { engine.reset(); }

void GpuJob::add(const TensorInfo& info) {
  constexpr size_t kPeriod = 251;
  Bytes values(info.bytes() + (kSteps * sizeof(float)));
  const size_t count = values.size() / sizeof(float);
  auto* const numbers = reinterpret_cast<float*>(values.data());
  for (size_t i = 0, value = tensors_.size() * 50; i < count; ++i, ++value) numbers[i] = float(value % kPeriod);
  std::byte* const on_device = gpu.upload(values);
  std::byte* const address = gpu.upload(std::span(values).first(info.bytes()));
  tensors_.push_back({{info, Rule::of({}, info, {})}, std::move(values), on_device, address, info.bytes()});
}

void GpuJob::advance(bool buffers) {
  keep_busy(gpu.training);
  const int64_t step = engine->progress().step + 1;
  for (const Tensor& tensor : tensors_) {
    if ((tensor.declaration.info.role == Role::buffer) != buffers) continue;
    gpu.compute(tensor.address, tensor.on_device + (step * sizeof(float)), tensor.size);
  }
}

void GpuJob::forward() { advance(true); }

void GpuJob::update() {
  advance(false);
  const auto step = static_cast<float>(engine->progress().step + 1);
  std::memcpy(host_.tensors[0].bytes.data(), &step, sizeof step);
}

void GpuJob::train_to(int64_t step) {
  while (engine->progress().step < step) {
    forward();
    gpu.synchronize();
    engine->before_update();
    update();
    engine->end_step({});
  }
}

std::vector<std::string> GpuJob::unlike(int64_t step, LoadMode mode) {
  std::vector<std::string> titles;
  for (const Tensor& tensor : tensors_) {
    if (mode == LoadMode::weights && !is_model_state(tensor.declaration.info.role)) continue;
    const Bytes found = gpu.download(tensor.address, tensor.size);
    if (std::memcmp(found.data(), tensor.values.data() + (step * sizeof(float)), tensor.size) != 0)
      titles.push_back(tensor.declaration.info.title());
  }
  float on_host = 0;
  std::memcpy(&on_host, host_.tensors[0].bytes.data(), sizeof on_host);
  if (on_host != static_cast<float>(step)) titles.emplace_back("on_host");
  return titles;
}

LocalState GpuJob::capture(const std::vector<std::string>& names) {
  LocalState state = host_.capture(names);
  for (const Tensor& tensor : tensors_) {
    const bool constant_until_update = tensor.declaration.info.role != Role::buffer;
    state.tensors.push_back({tensor.declaration, std::make_shared<Access>(gpu, tensor), constant_until_update});
  }
  return state;
}

Restore GpuJob::prepare(const std::vector<std::string>& names, const Stored& stored) {
  return restore_of(capture(names), stored.mode);
}

}  // namespace cairn::test
