// zstd may drop or renumber its experimental parameters in any release. This program has a zstd that knows none.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <random>
#include <vector>

#include "planes/strand.h"

extern "C" size_t ZSTD_CCtx_setParameter(ZSTD_CCtx* cctx, ZSTD_cParameter param, int value) {
  static auto* const real = reinterpret_cast<decltype(&ZSTD_CCtx_setParameter)>(dlsym(RTLD_NEXT, __func__));
  const bool stable = param >= ZSTD_c_compressionLevel && param <= ZSTD_c_overlapLog;
  return stable ? real(cctx, param, value) : -static_cast<size_t>(ZSTD_error_parameter_unsupported);
}

namespace cairn::plugin::planes {
namespace {

TEST(StableZstd, IsEnoughToCodeValuesWithoutRunsNearTheirEntropy) {
  // Five bits a value.
  std::vector<uint8_t> values(size_t{1} << 16);
  std::ranges::generate(values, [random = std::mt19937(values.size())]() mutable { return random() % 32; });
  std::string stored((2 * values.size()) + 1024, '\0');
  Output output(stored.data());
  write_huffman(values, output);
  stored.resize(output.next() - stored.data());
  EXPECT_LT(stored.size(), values.size() * 51 / 80);

  Input input(stored);
  std::vector<uint8_t> room(values.size());
  EXPECT_TRUE(std::ranges::equal(Values(read_strand(input, room.size(), room.data()), room.size()), values));
}

}  // namespace
}  // namespace cairn::plugin::planes
