// The ranks' plans must write each element once, and the ranks find that out from sums alone.
#include "save/coverage.h"

#include <gmock/gmock.h>

#include "support/errors.h"

namespace cairn::test {
namespace {

class CoverageTest : public testing::Test {
 protected:
  static constexpr int64_t kColumns = 16'384;
  static constexpr int64_t kRows = int64_t{1} << 30;

  /// One column for each rank.
  CoverageTest() {
    for (int64_t column = 0; column < kColumns; ++column) items_.push_back({0, {{0, column}, {kRows, 1}, 0, kRows}});
  }

  /// Adds up the ranks' words as Group::sum does.
  Catalog stored() {
    Coverage all(catalog_);
    for (const Item& item : items_) {
      Coverage one(catalog_);
      one.add({item});
      std::ranges::transform(all.words(), one.words(), all.words().begin(), std::plus());
    }
    return all.stored(*PluginPath().load("hf_export"));
  }

  Catalog catalog_{{}, {{0}}, {{{.model = "m", .name = "w", .shape = {kRows, kColumns}}, {Catalog::Holding{}}}}};
  std::vector<Item> items_;
};

TEST_F(CoverageTest, TheColumnsOfManyRanksAddUpToTheTensorInTheirDtype) {
  for (Item& item : items_) item.dtype = kBfloat16;
  EXPECT_EQ(stored()[0].dtype, kBfloat16);
}

TEST_F(CoverageTest, AnOverlapCannotHideAGapOfTheSameSize) {
  items_[7] = items_[8];
  EXPECT_THAT([&] { stored(); }, Fails(Error::Kind::failed, "m/w that overlap"));
}

TEST_F(CoverageTest, OneSliceInAnotherDtypeIsRefused) {
  items_[7].dtype = kFloat16;
  EXPECT_THAT([&] { stored(); }, Fails(Error::Kind::failed, "differ in dtype"));
}

}  // namespace
}  // namespace cairn::test
