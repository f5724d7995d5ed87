// The planes format, below the plugin: in memory, on each SIMD target, and against a base in memory.

#include "common/planes/planes.h"

#include <gmock/gmock.h>
#include <xxhash.h>

#include <bit>
#include <cstring>
#include <random>

#include "common/planes/simd_targets.h"
#include "common/planes/table.h"
#include "in_memory.h"
#include "plugin/host_table.h"

// After simd_targets.h, so that it lists only the targets that the kernels are built for.
#include <hwy/targets.h>

namespace cairn::plugin::planes {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

constexpr Dtype kInt64{CAIRN_INT, 64};
constexpr size_t kChunk = kPlaneSize;  // in elements of a type that is split

Contents one_tensor(Dtype dtype, Bytes plain) {
  return {"default", {{"w", dtype, {static_cast<int64_t>(plain.size() / element_size(dtype))}}}};
}

MemoryBase base_of(MemoryBase::Tensors tensors) { return MemoryBase(std::move(tensors)); }

std::string compress(const Contents& contents, Bytes plain, std::optional<Base> base = {}, size_t step = SIZE_MAX / 2,
                     uint32_t threads = 2) {
  cairn_host host = host_table();
  host.threads = threads;
  std::string stored;
  const auto file = encoder(Host(host), std::make_unique<MemoryEncoder>(stored), contents, base, 1);
  for (size_t offset = 0; offset < plain.size(); offset += step) {
    std::string lent(plain.substr(offset, step));
    file->append(lent);
    lent.assign(lent.size(), '!');  // as when the host takes a loan back
  }
  file->close();
  return stored;
}

std::unique_ptr<Decoder> open(Bytes stored, std::optional<Base> base = {}) {
  return decoder(Host(host_table()), std::make_unique<MemoryDecoder>(stored), base);
}

std::string decompress(Bytes stored, std::optional<Base> base = {}) {
  const auto file = open(stored, base);
  return file->bytes(0, file->size());
}

/// "damaged: TEXT" or "other: TEXT". Empty if the file reads.
std::string failure_with(Bytes stored, std::optional<Base> base = {}) try {
  decompress(stored, base);
  return "";
} catch (const Error& error) {
  return (error.status() == CAIRN_DAMAGED ? "damaged: " : "other: ") + std::string(error.what());
}

/// The stored size as a share of the plain one, after checking the way back.
double share_after_round_trip(Dtype dtype, const std::string& plain, std::optional<Base> base = {}) {
  const std::string stored = compress(one_tensor(dtype, plain), plain, base);
  EXPECT_TRUE(decompress(stored, base) == plain) << dtype_name(dtype) << " of " << plain.size() << " bytes";
  return static_cast<double>(stored.size()) / static_cast<double>(plain.size());
}

template <typename Element, typename Make>
std::string elements(size_t count, Make make) {
  std::vector<Element> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = static_cast<Element>(make(i));
  return {reinterpret_cast<const char*>(values.data()), count * sizeof(Element)};
}

/// Rounds towards zero. Scaling moves fp32's exponent to where fp16 has it, subnormals included.
uint32_t half_bits(float value) {
  const auto bits = std::bit_cast<uint32_t>(value * 0x1p-112F);
  return ((bits >> 16) & 0x8000) | ((bits >> 13) & 0x7FFF);
}

/// Normally distributed, as trained weights nearly are.
std::string weights(Dtype dtype, size_t count, uint32_t seed = 1) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(0, 0.02F);
  const auto bits = [&] { return std::bit_cast<uint32_t>(normal(random)); };
  if (dtype == kFloat16) return elements<uint16_t>(count, [&](size_t) { return half_bits(normal(random)); });
  if (dtype == kBfloat16) return elements<uint16_t>(count, [&](size_t) { return bits() >> 16; });
  return elements<uint32_t>(count * dtype.bits / 32, [&](size_t) { return bits(); });
}

std::string noise(size_t count, uint32_t seed = 1) {
  std::mt19937 random(seed);
  return elements<uint16_t>(count, [&](size_t) { return random(); });
}

/// With the lowest bit of every `step`th element flipped.
std::string nudged(std::string plain, Dtype dtype, size_t step) {
  for (size_t i = 0; i < plain.size(); i += step * element_size(dtype)) plain[i] ^= 1;
  return plain;
}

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

// ---- Files of several tensors ---------------------------------------------------------------------

struct Mixed {
  Mixed() {
    add(Region::of_bytes(7), "header!");
    add({"empty", kFloat32, {0, 3}}, "");
    add({"wide", kFloat32, {kChunk + 5}}, weights(kFloat32, kChunk + 5));
    add({"scalar", kInt64, {}}, "12345678");
    add({"narrow", kBfloat16, {19, kChunk - 1}}, weights(kBfloat16, 19 * (kChunk - 1)));
    add({"last", kFloat16, {0}}, "");
  }

  void add(const Region& region, const std::string& bytes) {
    contents.regions.push_back(region);
    plain += bytes;
  }

  Contents contents{"default"};
  std::string plain;
};

TEST(Planes, BytesDependOnNeitherThreadsNorCalls) {
  const Mixed file;
  const std::string stored = compress(file.contents, file.plain);
  EXPECT_TRUE(compress(file.contents, file.plain, {}, 77'777, 1) == stored);
  EXPECT_TRUE(compress(file.contents, file.plain, {}, 1'000'003, 8) == stored);
}

TEST(Planes, ReadsAnyRangesInOneCall) {
  const Mixed file;
  const std::string stored = compress(file.contents, file.plain);
  for (uint32_t seed = 0; seed < 10; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::string> parts(5);
    std::vector<Range> ranges;
    for (std::string& part : parts) {
      const uint64_t offset = random() % file.plain.size();
      part.resize(std::min<uint64_t>(random() % (seed % 2 == 0 ? 100 : 3'000'000), file.plain.size() - offset));
      ranges.push_back({offset, part.size(), part.data()});
    }
    open(stored)->read(ranges);
    for (size_t i = 0; i < parts.size(); ++i) {
      EXPECT_TRUE(parts[i] == file.plain.substr(ranges[i].offset, ranges[i].count));
    }
  }
  EXPECT_THROW(open(stored)->bytes(file.plain.size() - 1, 2), Error);
}

TEST(Planes, AnEncoderTakesOnlyTheBytesThatItWasToldOf) {
  EXPECT_THROW(compress(one_tensor(kFloat16, "ab"), "abcd"), Error);
  EXPECT_THROW(compress(one_tensor(kFloat16, "abcd"), "ab"), Error);
}

// ---- Differences ----------------------------------------------------------------------------------

TEST(PlanesDelta, AnUnchangedTensorCostsAlmostNothing) {
  for (const Dtype dtype : {kBfloat16, kFloat32, kInt64}) {
    const std::string plain = weights(dtype, 4 * kChunk);
    EXPECT_LT(share_after_round_trip(dtype, plain, base_of({{"w", plain}}).get()), 0.0005);
  }
}

TEST(PlanesDelta, FewChangesCostLessThanABitAnElement) {
  const std::string before = weights(kBfloat16, kChunk);
  EXPECT_LT(share_after_round_trip(kBfloat16, nudged(before, kBfloat16, 50), base_of({{"w", before}}).get()), 0.02);
}

TEST(PlanesDelta, ATensorIsStoredWholeIfTheBaseLacksItOrIsNoHelp) {
  const std::string plain = weights(kBfloat16, kChunk);
  const std::string unrelated = weights(kBfloat16, kChunk, 2);
  const Contents contents = one_tensor(kBfloat16, plain);
  const std::string whole = compress(contents, plain);
  EXPECT_TRUE(compress(contents, plain, base_of({{"other", plain}}).get()) == whole);
  EXPECT_TRUE(compress(contents, plain, base_of({{"w", unrelated}}).get()) == whole);
}

TEST(PlanesDelta, ReadsASliceOfADifference) {
  const std::string before = weights(kFloat32, (2 * kChunk) + 9);
  const std::string after = nudged(before, kFloat32, 3);
  const MemoryBase base = base_of({{"w", before}});
  const std::string stored = compress(one_tensor(kFloat32, after), after, base.get());
  EXPECT_TRUE(open(stored, base.get())->bytes(400'001, 648'600) == after.substr(400'001, 648'600));
}

TEST(PlanesDelta, AMissingOrWrongBaseIsExplained) {
  const std::string plain = weights(kBfloat16, 2000);
  const std::string wrong = nudged(plain, kBfloat16, 2000);
  const std::string stored = compress(one_tensor(kBfloat16, plain), plain, base_of({{"w", plain}}).get());
  EXPECT_THAT(failure_with(stored), HasSubstr("is a delta, and nothing says where its base is"));
  EXPECT_THAT(failure_with(stored, base_of({{"w", wrong}}).get()),
              AllOf(StartsWith("damaged"), HasSubstr("'w'"), HasSubstr("its base is not the one")));
  EXPECT_THAT(failure_with(stored, base_of({{"v", plain}}).get()), HasSubstr("the base has no such tensor"));
}

// ---- Damage ---------------------------------------------------------------------------------------

TEST(PlanesDamage, SpoilsOnlyItsOwnChunk) {
  const std::string plain = weights(kBfloat16, 2 * kChunk);
  std::string stored = compress(one_tensor(kBfloat16, plain), plain);
  stored[1000] ^= 1;
  EXPECT_THAT(failure_with(stored), HasSubstr("is damaged in chunk 0, of the tensor 'w'"));
  EXPECT_EQ(open(stored)->bytes(2 * kChunk, 9), plain.substr(2 * kChunk, 9));
}

TEST(PlanesDamage, NoChangedByteOrTruncationGivesWrongBytes) {
  // Between them, the two tensors have planes of every coding but groups.
  const std::string first = weights(kBfloat16, 1100);
  const std::string plain = first + nudged(first, kBfloat16, 9);
  const MemoryBase base = base_of({{"b", first}});
  const std::string good =
      compress({"default", {{"a", kBfloat16, {1100}}, {"b", kBfloat16, {1100}}}}, plain, base.get());
  for (size_t i = 0; i < good.size(); ++i) {
    std::string changed = good;
    changed[i] = static_cast<char>(~changed[i]);
    // zstd's frames have a few bits that decode to nothing.
    if (failure_with(changed, base.get()).empty()) {
      EXPECT_TRUE(decompress(changed, base.get()) == plain) << "byte " << i;
    }
    EXPECT_THAT(failure_with(good.substr(0, i), base.get()), HasSubstr("truncated")) << "length " << i;
  }
}

TEST(PlanesDamage, AChangedGroupOrPlaceIsNoticed) {
  constexpr size_t kCount = 1 << 15;
  const std::string plain = weights(kFloat16, kCount);
  const std::string good = compress(one_tensor(kFloat16, plain), plain);
  const size_t high_plane = kSignature.size() + 5 + kCount;
  ASSERT_EQ(good[high_plane], 7);
  for (size_t i = high_plane; i < high_plane + 100; ++i) {
    std::string changed = good;
    changed[i] = static_cast<char>(~changed[i]);
    EXPECT_THAT(failure_with(changed), StartsWith("damaged")) << "byte " << i;
  }
}

TEST(PlanesDamage, ATableWithAGoodChecksumIsStillChecked) {
  // The table's fields, as docs/compression.md gives them, for the model "default" and one tensor "w".
  constexpr size_t kRegionCount = 11, kDtype = 20, kDimensions = 24, kExtent = 25, kStoredSize = 33, kForm = 37;
  const std::string good = compress(one_tensor(kFloat16, "abcd"), "abcd");
  const auto failure_with_byte = [&](size_t offset, char value) {
    std::string bytes = good;
    const auto size = little_endian_at<uint64_t>(bytes, bytes.size() - 24);
    char* table = &bytes[bytes.size() - 24 - size];
    table[offset] = value;
    const uint64_t sum = XXH3_64bits(table, size);
    std::memcpy(&bytes[bytes.size() - 16], &sum, sizeof sum);
    return failure_with(bytes);
  };
  EXPECT_EQ(failure_with_byte(kForm, 0), "");
  EXPECT_THAT(failure_with_byte(3, 127), HasSubstr("ends too early"));
  EXPECT_THAT(failure_with_byte(kRegionCount + 3, 127), HasSubstr("bad table"));
  EXPECT_THAT(failure_with_byte(kDtype, 99), HasSubstr("unknown dtype"));
  EXPECT_THAT(failure_with_byte(kDimensions, 99), HasSubstr("too many dimensions"));
  EXPECT_THAT(failure_with_byte(kExtent + 7, 127), HasSubstr("impossibly large"));
  EXPECT_THAT(failure_with_byte(kExtent + 5, 127), HasSubstr("limit of 1 TiB"));
  EXPECT_THAT(failure_with_byte(kExtent + 3, 127), HasSubstr("ends too early"));
  EXPECT_THAT(failure_with_byte(kStoredSize + 3, 127), HasSubstr("a chunk is too large"));
  EXPECT_THAT(failure_with_byte(kStoredSize, 1), HasSubstr("do not fill the file"));
  EXPECT_THAT(failure_with_byte(kForm, 2), HasSubstr("unknown form"));
}

TEST(PlanesDamage, AnOversizedTableAndOtherFormatsAreRefusedOnOpening) {
  std::string bytes = compress(one_tensor(kFloat16, "ab"), "ab");
  bytes[bytes.size() - 18] = 1;
  EXPECT_THAT(failure_with(bytes), HasSubstr("bad table: it is too large"));
  bytes[kSignature.size() - 1] = '2';
  EXPECT_THAT(failure_with(bytes), HasSubstr("another version"));
  EXPECT_THAT(failure_with("something else"), HasSubstr("is not a planes file"));
}

}  // namespace
}  // namespace cairn::plugin::planes
