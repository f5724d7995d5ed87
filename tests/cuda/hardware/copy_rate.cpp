// Prints how fast Cairn moves 1 GiB between a GPU and the host, beside a bare pinned cudaMemcpyAsync.
#include <fmt/format.h>

#include "base/clock.h"
#include "base/pages.h"
#include "cuda/gpu_job.h"
#include "cuda/hardware/presence.h"

namespace cairn::test {
namespace {

constexpr size_t kRateBytes = size_t{1} << 30;

/// The median of three runs after a first, which pins memory. `run` gives the seconds that it took.
double rate_of(const std::function<double()>& run) {
  run();
  std::array<double, 3> seconds{run(), run(), run()};
  std::ranges::sort(seconds);
  return kRateBytes / seconds[1] / 1e9;
}

double seconds_of(const std::function<void()>& run) {
  const double began = steady_seconds();
  run();
  return steady_seconds() - began;
}

double bare_rate(cudaMemcpyKind kind) {
  Gpu gpu(0, /*own_stream=*/true);
  void* const device = gpu.upload(Bytes(kRateBytes));
  void* host = nullptr;
  must(cudaMallocHost(&host, kRateBytes));
  const std::shared_ptr<void> owner(host, cudaFreeHost);
  const bool down = kind == cudaMemcpyDeviceToHost;
  return rate_of([&] {
    return seconds_of([&] {
      must(cudaMemcpyAsync(down ? host : device, down ? device : host, kRateBytes, kind, gpu.training));
      gpu.synchronize();
    });
  });
}

double queue_rate(cudaMemcpyKind kind) {
  Gpu gpu;
  std::byte* const device = gpu.upload(Bytes(kRateBytes));
  Pages pages;
  pages.reserve(kRateBytes);
  const std::span host(pages.data(), kRateBytes);
  const auto pin = gpu.queue->pin(host);
  return rate_of([&] {
    return seconds_of([&] {
      kind == cudaMemcpyDeviceToHost ? gpu.queue->copy_to_host(host, device) : gpu.queue->copy_from_host(device, host);
      gpu.queue->wait();
    });
  });
}

/// By how long an async save holds up training's stream.
double snapshot_rate() {
  const TemporaryFolder folder;
  Stream stream = stream_of("a", "zero_sharded", {.steps = 1});
  stream.keep.last = 1;
  GpuJob job({.dir = folder.path(), .streams = {stream}}, kRateBytes / 2 / sizeof(float));
  job.engine->resume();
  return rate_of([&] {
    const double seconds = seconds_of([&] {
      job.engine->end_step({});
      job.gpu.synchronize();
    });
    job.engine->save("a");
    return seconds;
  });
}

void print_rates() {
  const auto print = [](const char* title, double rate, double bare) {
    fmt::print("{:<28}{:7.2f} GB/s, {:.2f} of a bare copy's {:.2f} GB/s\n", title, rate, rate / bare, bare);
  };
  const double down = bare_rate(cudaMemcpyDeviceToHost);
  print("queue, to the host", queue_rate(cudaMemcpyDeviceToHost), down);
  print("snapshot of an async save", snapshot_rate(), down);
  print("queue, from the host", queue_rate(cudaMemcpyHostToDevice), bare_rate(cudaMemcpyHostToDevice));
}

}  // namespace
}  // namespace cairn::test

int main() try {
  cairn::test::count_gpus() == 0 ? fmt::print("SKIPPED: {}\n", cairn::test::kNoGpu) : cairn::test::print_rates();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
