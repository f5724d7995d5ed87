// Any tensor comes back from planes, on each SIMD target, and at the size that it should have.
#include <gmock/gmock.h>

#include <cstring>

#include "encoding/little_endian.h"
#include "planes/simd_targets.h"
#include "plugins/planes_files.h"

// After simd_targets.h, so that it lists only the targets that the kernels are built for.
#include <hwy/targets.h>

namespace cairn::plugin::planes {
namespace {

// ---- On each SIMD target --------------------------------------------------------------------------

class PlanesTarget : public testing::TestWithParam<int64_t> {
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(Each, PlanesTarget, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

TEST_P(PlanesTarget, EverySixteenBitPatternComesBack) {
  const std::string patterns = elements<uint16_t>(1 << 16, [](size_t i) { return i; });
  const std::string halves = elements<uint32_t>(1 << 16, [](size_t i) { return (i << 16) | ((i * 40503) & 0xFFFF); });
  for (const Dtype dtype : {kBfloat16, kFloat16}) share_after_round_trip(dtype, patterns);
  share_after_round_trip(kFloat32, halves);
}

TEST_P(PlanesTarget, EverySixteenBitPatternComesBackAsAnEscape) {
  const auto with_patterns = [](std::string plain) {
    for (size_t i = 0; i < 1 << 16; ++i) {
      const auto pattern = static_cast<uint16_t>(i * 40503);  // odd, so that each comes once
      std::memcpy(&plain[128 * i], &pattern, sizeof pattern);
    }
    return plain;
  };
  // From flags, from nibbles and from groups.
  EXPECT_LT(share_after_round_trip(kBfloat16, with_patterns(std::string(128 << 16, '\0'))), 0.03);
  EXPECT_LT(share_after_round_trip(kBfloat16, with_patterns(weights(kBfloat16, 64 << 16))), 0.68);
  EXPECT_LT(share_after_round_trip(kFloat16, with_patterns(weights(kFloat16, 64 << 16))), 0.86);
}

TEST_P(PlanesTarget, EverySixteenBitDifferenceComesBack) {
  const std::string before = weights(kBfloat16, 4 << 16);
  const std::string after = elements<uint16_t>(
      4 << 16, [&](size_t i) { return little_endian_at<uint16_t>(before, 2 * i) + (i % 4 == 0 ? i / 4 : 0); });
  const MemoryBase base = base_of({{"w", before}});
  EXPECT_LT(share_after_round_trip(kBfloat16, after, base.get()), 0.4);
}

TEST_P(PlanesTarget, AnyLengthComesBackWholeOrAsADifference) {
  for (const Dtype dtype : {kBfloat16, kFloat16, kFloat32, kInt64}) {
    const std::string all = weights(dtype, kChunk + 1);
    for (const size_t count :
         {0, 1, 2, 15, 31, 33, 63, 65, 127, 129, 1023, 1025, 4099, 32771, 131071, 131072, 131073}) {
      const std::string plain = all.substr(0, count * element_size(dtype));
      share_after_round_trip(dtype, plain);
      share_after_round_trip(dtype, nudged(plain, dtype, 7), base_of({{"w", plain}}).get());
    }
  }
}

TEST_P(PlanesTarget, WritesTheSameBytesAsTheBestTarget) {
  const std::string before = weights(kFloat32, 5003);
  const std::string after = nudged(before, kFloat32, 5);
  const std::string halves = weights(kFloat16, 40'001);
  const auto every_coding = [&] {
    return compress(one_tensor(kFloat16, halves), halves) + compress(one_tensor(kFloat32, after), after) +
           compress(one_tensor(kFloat32, after), after, base_of({{"w", before}}).get());
  };
  const std::string stored = every_coding();
  hwy::SetSupportedTargetsForTest(0);
  EXPECT_TRUE(every_coding() == stored);
}

// ---- Sizes ----------------------------------------------------------------------------------------

TEST(Planes, WeightsShrinkToNearTheirEntropy) {
  EXPECT_LT(share_after_round_trip(kBfloat16, weights(kBfloat16, 2 * kChunk)), 0.663);
  EXPECT_LT(share_after_round_trip(kFloat32, weights(kFloat32, 2 * kChunk)), 0.832);
  EXPECT_LT(share_after_round_trip(kFloat16, weights(kFloat16, 2 * kChunk)), 0.849);
}

TEST(Planes, UpcastWeightsCostNoMoreThanTheirOriginals) {
  const std::string narrow = weights(kBfloat16, kChunk);
  const std::string wide =
      elements<uint32_t>(kChunk, [&](size_t i) { return uint32_t{little_endian_at<uint16_t>(narrow, 2 * i)} << 16; });
  EXPECT_LT(share_after_round_trip(kFloat32, wide), 0.332);
}

TEST(Planes, NoiseHardlyGrowsAndMasksAndOtherTypesShrink) {
  EXPECT_LT(share_after_round_trip(kFloat16, noise(kChunk)), 1.001);
  EXPECT_LT(share_after_round_trip(kFloat32, elements<float>(kChunk, [](size_t i) { return i % 512 <= i / 512; })),
            0.01);
  EXPECT_LT(share_after_round_trip(kInt64, elements<int64_t>(kChunk, [](size_t i) { return i % 512; })), 0.02);
}

TEST(Planes, APlaneThatMisleadsItsSampleStillComesBack) {
  std::string plain = noise(kChunk);
  for (size_t i = 0; i < 1024; ++i) plain.replace(2 * (i * 129 % kChunk), 2, 2, '\0');
  EXPECT_LT(share_after_round_trip(kBfloat16, plain), 1.001);
}

TEST(Planes, AnEncoderTakesOnlyTheBytesThatItWasToldOf) {
  EXPECT_THROW(compress(one_tensor(kFloat16, "ab"), "abcd"), Error);
  EXPECT_THROW(compress(one_tensor(kFloat16, "abcd"), "ab"), Error);
}

}  // namespace
}  // namespace cairn::plugin::planes
