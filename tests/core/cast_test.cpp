#include "state/cast.h"

#include <gmock/gmock.h>

#include <bit>
#include <cstring>
#include <numeric>
#include <span>

#include "base/copy.h"

namespace cairn::test {
namespace {

TEST(Cast, ToFloat16AgreesWithTheCompilerAtEveryTieAndOnEitherSideOfIt) {
  std::vector<uint32_t> floats;
  for (uint32_t top = 0; top < (1U << 20U); ++top)
    floats.insert(floats.end(), {top << 12U, (top << 12U) - 1, (top << 12U) + 1});
  floats.pop_back();  // which leaves a last run that is short
  std::vector<uint16_t> halves(floats.size());
  cast(std::as_bytes(std::span(floats)).data(), kFloat32, std::as_writable_bytes(std::span(halves)).data(), kFloat16,
       floats.size());
  for (size_t i = 0; i < floats.size(); ++i) {
    const auto expected = std::bit_cast<uint16_t>(static_cast<_Float16>(std::bit_cast<float>(floats[i])));
    if (halves[i] != expected) FAIL() << std::hex << floats[i] << " gave " << halves[i] << ", not " << expected;
  }
}

TEST(Cast, EveryFloat16WidensAsTheCompilerWidensItAtAnOddAddress) {
  constexpr size_t kCount = (size_t{1} << 16) + 3;
  std::vector<uint16_t> halves(kCount);
  std::iota(halves.begin(), halves.end(), 0);
  std::vector<std::byte> source(1 + (kCount * sizeof(uint16_t)));
  std::memcpy(&source[1], halves.data(), source.size() - 1);
  std::vector<std::byte> doubles(1 + (kCount * sizeof(double)));
  cast(&source[1], kFloat16, &doubles[1], kFloat64, kCount);
  for (size_t i = 0; i < kCount; ++i) {
    uint64_t bits = 0;
    std::memcpy(&bits, &doubles[1 + (i * sizeof bits)], sizeof bits);
    ASSERT_EQ(bits, std::bit_cast<uint64_t>(static_cast<double>(std::bit_cast<_Float16>(halves[i])))) << halves[i];
  }
}

TEST(AllFinite, SeesOneInfinityOrNanAnywhereAndPassesTheLargestNumbers) {
  constexpr size_t kCount = 600;
  for (const auto& [dtype, largest] :
       {std::pair(kFloat16, -65504.0), {kBfloat16, 3.38e38}, {kFloat32, -3.4e38}, {kFloat64, 3.4e38}}) {
    const auto is_finite = [&, dtype = dtype](const std::vector<double>& numbers) {
      std::vector<std::byte> bytes(kCount * element_size(dtype));
      cast(std::as_bytes(std::span(numbers)).data(), kFloat64, bytes.data(), dtype, kCount);
      return all_finite(bytes.data(), dtype, kCount);
    };
    EXPECT_TRUE(is_finite(std::vector(kCount, largest)));
    for (const size_t place : {0, 255, 256, 511, 599}) {
      std::vector numbers(kCount, 1.0);
      numbers[place] =
          place % 2 == 0 ? -std::numeric_limits<double>::infinity() : std::numeric_limits<double>::quiet_NaN();
      EXPECT_FALSE(is_finite(numbers)) << dtype_name(dtype) << " at " << place;
    }
  }
}

TEST(CopyOut, CopiesJustTheBytesAskedForAtAnyAlignment) {
  std::vector<uint8_t> source(20'000);
  std::iota(source.begin(), source.end(), 1);
  for (size_t offset = 0; offset < 65; ++offset) {
    const size_t count = 16'384 + (7 * offset);
    std::vector<uint8_t> expected(source.size());
    std::vector<uint8_t> copied(source.size());
    std::memcpy(&expected[offset], &source[3], count);
    copy_out(reinterpret_cast<std::byte*>(&copied[offset]), reinterpret_cast<const std::byte*>(&source[3]), count);
    EXPECT_TRUE(copied == expected) << offset;
  }
}

}  // namespace
}  // namespace cairn::test
