// cairn_benchmarks [NAME] runs one benchmark, or all of them.
#include <algorithm>
#include <array>
#include <cstdio>
#include <exception>
#include <string_view>

#include "benchmarks/benchmarks.h"

namespace {

struct Benchmark {
  const char* name;
  void (*measure)();
};

// Those that start programs come first, since a child's peak memory starts from its parent's.
constexpr std::array kBenchmarks{
    Benchmark{"start-up", cairn::measure_start_up}, Benchmark{"convert", cairn::measure_convert_memory},
    Benchmark{"planning", cairn::measure_planning}, Benchmark{"local", cairn::measure_local_streams},
    Benchmark{"run-age", cairn::measure_run_age},
};

}  // namespace

int main(int argc, char** argv) {
  const std::string_view only = argc > 1 ? argv[1] : "";
  const auto is_chosen = [&](const Benchmark& benchmark) { return only.empty() || only == benchmark.name; };
  if (std::ranges::none_of(kBenchmarks, is_chosen)) {
    std::fputs("usage: cairn_benchmarks [NAME], where NAME is one of:\n", stderr);
    for (const Benchmark& benchmark : kBenchmarks) std::fprintf(stderr, "  %s\n", benchmark.name);
    return 2;
  }
  try {
    for (const Benchmark& benchmark : kBenchmarks) {
      if (is_chosen(benchmark)) benchmark.measure();
    }
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
