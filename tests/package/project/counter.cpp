// counter STEPS counts up to STEPS in a tensor, and goes on from where its last run ended.
#include <ATen/ops/zeros.h>
#include <cairn/checkpointer.h>

#include <cstdio>
#include <string>

#if __has_include("base/text.h") || __has_include("tracking/registry.h") || defined(FMT_SHARED)
#error "Cairn hands its users something private"
#endif

int main(int /*argc*/, char** argv) {
  at::Tensor count = at::zeros({1});
  float& value = *count.data_ptr<float>();

  cairn::Checkpointer checkpoints(cairn::Config::load("counter.toml"));
  checkpoints.track("counter", [&](cairn::State& state) { state.tensor("count", count); });
  const int64_t start = checkpoints.resume().step;
  for (int64_t step = start; step < std::stoi(argv[1]); ++step) {
    value += 1;
    checkpoints.end_step();
  }
  checkpoints.finish();
  std::printf("from step %d to a count of %g\n", static_cast<int>(start), value);
}
