#include "shards/read_batch.h"

#include <gmock/gmock.h>

#include "plugins/host_services.h"

namespace cairn::plugin {
namespace {

using testing::HasSubstr;

TEST(ReadBatch, HoldsABoundedNumberOfRanges) {
  constexpr int64_t kRows = ReadBatch::kMaxRanges + 10;
  std::string matrix;
  for (int64_t row = 0; row < kRows; ++row) matrix += "ab";
  OneFile stored(matrix);
  const auto file = stored.plain();
  const StoredSlice whole{Slice::whole({kRows, 2}), file.get(), 0};

  std::string column(kRows, '\0');
  ReadBatch batch{Host(host_table())};
  batch.add("it", {CAIRN_UINT, 8}, {{0, 1}, {kRows, 1}, 0, kRows}, column.data(), {&whole, 1});
  EXPECT_EQ(column.find('\0'), ReadBatch::kMaxRanges);
  batch.finish();
  EXPECT_TRUE(column == std::string(kRows, 'b'));
}

TEST(ReadBatch, NamesTheTensorWhoseSlicesLeaveAGapOrOverlap) {
  OneFile stored(std::string(200, 'x'));
  const auto file = stored.plain();
  const auto failure_with = [&](int64_t begin, int64_t end) {
    const std::array<StoredSlice, 2> halves{
        {{{{0}, {200}, 0, 100}, file.get(), 0}, {{{0}, {200}, begin, end}, file.get(), 100}}};
    std::string whole(200, '\0');
    return failure_in(
        [&] { ReadBatch(Host(host_table())).add("'w'", {CAIRN_UINT, 8}, Slice::whole({200}), whole.data(), halves); });
  };
  EXPECT_EQ(failure_with(100, 200), "");
  EXPECT_THAT(failure_with(103, 200), HasSubstr("'w' leave a gap of 3 elements"));
  EXPECT_THAT(failure_with(99, 199), HasSubstr("'w' overlap"));
}

}  // namespace
}  // namespace cairn::plugin
