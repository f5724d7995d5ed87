#include "cuda/copy_rates.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <thread>

#include "base/clock.h"
#include "base/pages.h"
#include "cuda/gpu_job.h"

namespace cairn::test {
namespace {

using Samples = std::vector<double>;

/// Five results of `run`, after a first that is left out since it pins memory.
Samples samples_of(const std::function<double()>& run) {
  run();
  Samples samples(5);
  std::ranges::generate(samples, run);
  return samples;
}

double seconds_of(const std::function<void()>& run) {
  const double began = steady_seconds();
  run();
  return steady_seconds() - began;
}

double rate_of(size_t bytes, const std::function<void()>& copy) {
  return static_cast<double>(bytes) / seconds_of(copy) / 1e9;
}

/// The milliseconds that training waits for one number from the GPU, once a copy that was just begun is under way.
double wait_for_a_number(const Gpu& gpu, const std::byte* number) {
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  return 1e3 * seconds_of([&] { gpu.download(number, sizeof(float)); });
}

/// Memory on the GPU and CUDA's own pinned memory, with a stream between them. Nothing of Cairn's takes part.
class BareCopy {
 public:
  explicit BareCopy(size_t bytes) : bytes_(bytes), device_(copier_.upload(Bytes(bytes))) {
    void* host = nullptr;
    must(cudaMallocHost(&host, bytes));
    host_.reset(host, cudaFreeHost);
  }

  Samples rates(cudaMemcpyKind kind) const {
    return samples_of([&] {
      return rate_of(bytes_, [&] {
        start(kind);
        copier_.synchronize();
      });
    });
  }

  Samples waits_for_a_number() const {
    const Gpu trainer;
    return samples_of([&] {
      start(cudaMemcpyDeviceToHost);
      const double milliseconds = wait_for_a_number(trainer, device_);
      copier_.synchronize();
      return milliseconds;
    });
  }

 private:
  void start(cudaMemcpyKind kind) const {
    const bool down = kind == cudaMemcpyDeviceToHost;
    void* const device = device_;
    must(cudaMemcpyAsync(down ? host_.get() : device, down ? device : host_.get(), bytes_, kind, copier_.training));
  }

  Gpu copier_{0, /*own_stream=*/true};
  size_t bytes_;
  std::byte* device_;
  std::shared_ptr<void> host_;
};

Samples queue_rates(size_t bytes, cudaMemcpyKind kind) {
  Gpu gpu;
  std::byte* const device = gpu.upload(Bytes(bytes));
  Pages pages;
  pages.reserve(bytes);
  const std::span host(pages.data(), bytes);
  const auto pin = gpu.queue->pin(host);
  return samples_of([&] {
    return rate_of(bytes, [&] {
      kind == cudaMemcpyDeviceToHost ? gpu.queue->copy_to_host(host, device) : gpu.queue->copy_from_host(device, host);
      gpu.queue->wait();
    });
  });
}

/// Calls `measure` with a job of about `bytes`, whose next end_step() begins a save.
Samples samples_of_saves(size_t bytes, SaveMode mode, const std::function<double(GpuJob&)>& measure) {
  const TemporaryFolder folder;
  Stream stream = stream_of("a", "zero_sharded", {.steps = 1});
  stream.mode = mode;
  stream.keep.last = 1;
  GpuJob job({.dir = folder.path(), .streams = {stream}}, static_cast<int64_t>(bytes / 2 / sizeof(float)));
  job.engine->resume();
  return samples_of([&] {
    const double result = measure(job);
    job.engine->save("a");  // waits for the commit
    return result;
  });
}

/// By how long an async save holds up training's stream.
Samples snapshot_rates(size_t bytes) {
  return samples_of_saves(bytes, SaveMode::async, [&](GpuJob& job) {
    return rate_of(bytes, [&] {
      job.engine->end_step({});
      job.gpu.synchronize();
    });
  });
}

Samples waits_during_overlap(size_t bytes) {
  return samples_of_saves(bytes, SaveMode::overlap, [](GpuJob& job) {
    const std::byte* const number = job.gpu.upload(Bytes(sizeof(float)));
    job.engine->end_step({});
    return wait_for_a_number(job.gpu, number);
  });
}

}  // namespace

void print_copy_rates(size_t bytes, std::ostream& out) {
  const auto print = [&](std::string_view title, const Samples& samples) {
    out << fmt::format("measured: {}: {:.3f}\n", title, fmt::join(samples, " ")) << std::flush;
  };
  const BareCopy bare(bytes);
  print("From the host: a bare pinned copy (GB/s)", bare.rates(cudaMemcpyHostToDevice));
  print("From the host: Cairn's queue (GB/s)", queue_rates(bytes, cudaMemcpyHostToDevice));
  print("To the host: a bare pinned copy (GB/s)", bare.rates(cudaMemcpyDeviceToHost));
  print("To the host: Cairn's queue (GB/s)", queue_rates(bytes, cudaMemcpyDeviceToHost));
  print("To the host: the snapshot of an async save (GB/s)", snapshot_rates(bytes));
  print("Reading a loss during a bare pinned copy (ms)", bare.waits_for_a_number());
  print("Reading a loss during an overlap save (ms)", waits_during_overlap(bytes));
}

}  // namespace cairn::test
