// A checkpoint that would be too large to read back is refused at startup.
#include "save/size_limits.h"

#include <gmock/gmock.h>

#include <numeric>

#include "cairn/limits.hpp"
#include "core/plain_job.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

constexpr int kManyRanks = 600;

/// Tensors of which each rank holds a row. They have many dimensions, so that few of them fill a manifest.
Catalog rows_on_many_ranks(int tensors, bool as_boxes) {
  Shape shape(kMaxDimensions, 1);
  shape[0] = kManyRanks;
  std::vector<RankList> sets(1, RankList(kManyRanks));
  std::iota(sets[0].begin(), sets[0].end(), 0U);
  std::vector<Catalog::Holding> boxes;
  for (uint32_t rank = 0; rank < kManyRanks; ++rank) {
    sets.push_back({rank});
    boxes.push_back({{.slice = row_of(shape, rank)}, rank + 1});
  }
  const std::vector<Catalog::Holding> holdings = as_boxes ? boxes : std::vector<Catalog::Holding>{{{.split = 0}, 0}};
  std::vector<Catalog::Entry> entries;
  entries.reserve(tensors);
  for (int i = 0; i < tensors; ++i) {
    entries.push_back({{.model = "default", .name = std::to_string(i), .shape = shape}, holdings});
  }
  return {{.tensor = kManyRanks}, sets, std::move(entries)};
}

TEST(SizeLimits, BoxesOnManyRanksFitOrAreRefusedAndSplitAlwaysFits) {
  const auto check = [](int tensors, bool as_boxes) {
    check_manifest_size(rows_on_many_ranks(tensors, as_boxes), {}, uint64_t{3} * kManyRanks);
  };
  EXPECT_NO_THROW(check(2, true));
  EXPECT_THAT([&] { check(250, true); }, Fails(Error::Kind::usage, "too large", "150000 boxes", "`split` and `flat`"));
  EXPECT_NO_THROW(check(250, false));
}

TEST(SizeLimits, TooManyFilesAreToldOfTheShardSize) {
  EXPECT_THAT([] { check_manifest_size({}, {}, kMaxEntries + 1); },
              Fails(Error::Kind::usage, "1000001 files", "max_shard_size"));
}

/// Tracks whatever the test says, and has no memory behind it.
class OnlyDeclared final : public Tracked {
 public:
  std::vector<std::string> names() const override { return {"default"}; }
  std::vector<std::string> models() const override { return names(); }
  std::vector<Attachment> attachments() const override { return attached; }
  LocalState capture(const std::vector<std::string>& /*names*/) override { return state; }
  Restore prepare(const std::vector<std::string>& /*names*/, const Stored& /*stored*/) override { return {}; }

  LocalState state;
  std::vector<Attachment> attached;
};

class SizeLimitsAtStartup : public testing::Test {
 protected:
  std::string refusal() {
    Alone group;
    const Config config{.dir = folder_ / "run", .streams = {stream_of("a", "zero_sharded")}};
    return usage_error_of([&] { Engine(config, {}, group, group, tracked_).resume(); });
  }

  TemporaryFolder folder_;
  OnlyDeclared tracked_;
};

TEST_F(SizeLimitsAtStartup, MoreDataThanAManifestHasChecksumsFor) {
  tracked_.state.tensors.push_back({{{.model = "default", .name = "w", .shape = {5, int64_t{1} << 40}}}});
  EXPECT_THAT(refusal(), testing::HasSubstr("for 1 tensor of 22 TB in all. Divide them"));
  tracked_.state.tensors[0].info.shape[0] = 3;
  EXPECT_EQ(refusal(), "no error");
}

TEST_F(SizeLimitsAtStartup, ValuesAndAttachmentsThatAreTooLarge) {
  tracked_.state.values["default/replay"] = std::string(kMaxWholeFileSize, 'x');
  EXPECT_THAT(refusal(), testing::HasSubstr("its values take 268 MB. Track large ones as tensors"));
  tracked_.state.rank_values = std::exchange(tracked_.state.values, {});
  EXPECT_THAT(refusal(), testing::HasSubstr("per-rank values would be too large"));
  tracked_.state.rank_values.clear();
  tracked_.attached.push_back({"default", "vocabulary", std::string(kMaxWholeFileSize + 1, 'x')});
  EXPECT_THAT(refusal(), testing::HasSubstr("'vocabulary' is larger than the limit"));
  tracked_.attached.clear();
  tracked_.state.tensors.push_back({{{.model = "default", .name = "replay", .shape = {int64_t{1} << 28}}}});
  EXPECT_EQ(refusal(), "no error");
}

}  // namespace
}  // namespace cairn::test
