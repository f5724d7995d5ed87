// A damaged planes file never gives wrong bytes.
#include <gmock/gmock.h>
#include <xxhash.h>

#include <cstring>

#include "planes/table.h"
#include "plugins/planes_files.h"

namespace cairn::plugin::planes {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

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
