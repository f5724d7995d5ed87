// The double's timings mean nothing, but it shows that the benchmark uses CUDA rightly before a GPU is spent on it.
#include "cuda/copy_rates.h"

#include <sstream>

#include "cuda/gpu_test.h"

namespace cairn::test {
namespace {

using CopyRatesTest = GpuTest;

TEST_F(CopyRatesTest, EveryFigureHasFiveSamplesInTheFormThatTheKitReads) {
  std::ostringstream out;
  print_copy_rates(size_t{1} << 16, out);
  EXPECT_THAT(out.str(), testing::MatchesRegex("(measured: [^\n]+ \\((GB/s|ms)\\):( [0-9.]+){5}\n){7}"));
}

}  // namespace
}  // namespace cairn::test
