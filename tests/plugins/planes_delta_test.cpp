// Planes as differences from a base.
#include <gmock/gmock.h>

#include "plugins/planes_files.h"

namespace cairn::plugin::planes {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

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

}  // namespace
}  // namespace cairn::plugin::planes
