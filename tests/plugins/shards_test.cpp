#include "shards/shards.h"

#include <gmock/gmock.h>

#include "plugin_api/random_slices.h"
#include "plugins/host_services.h"
#include "shards/balance.h"

namespace cairn::plugin {
namespace {

using testing::ElementsAre;

Entry entry_of(const Item& item) {
  return {std::string(item.tensor % 200, '"') + std::to_string(item.tensor), item.dtype, item.slice.extent};
}

TEST(Shards, OnlyALoneTensorExceedsTheLimitAndAllAreAligned) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::vector<Item> items;
    for (uint64_t i = 0; i < 100; ++i) {
      const Shape shape{random_between(random, 0, random() % 10 == 0 ? 5000 : 20)};
      items.push_back({i, kDtypes[random() % kDtypes.size()].dtype, Slice::whole(shape)});
    }
    const auto limit = static_cast<uint64_t>(random_between(random, 1, 30'000));

    size_t placed = 0;
    for (const Shard& shard : cut_into_shards(items, entry_of, limit)) {
      std::vector<Entry> entries;
      uint64_t data = 0;
      for (const Item& item : shard.items) {
        EXPECT_EQ(data % element_size(item.dtype), 0U);
        entries.push_back(entry_of(item));
        data += item.byte_count();
      }
      EXPECT_TRUE(entries.size() == 1 || encode_header(entries).size() + data <= limit);
      placed += entries.size();
    }
    EXPECT_EQ(placed, items.size());
  }
}

TEST(Shards, AFileMayReachTheLimitExactly) {
  const std::vector<Item> items{{0, kFloat32, Slice::whole({100})}, {1, kFloat32, Slice::whole({100})}};
  EXPECT_EQ(cut_into_shards(items, entry_of, 4096 + 800).size(), 1U);
  EXPECT_EQ(cut_into_shards(items, entry_of, 4096 + 799).size(), 2U);
}

TEST(Balance, CountsWhatARankWritesForOtherSets) {
  const RankList ranks{0, 1, 2};
  const cairn_ranks all{ranks.data(), 3, 0};
  const cairn_ranks last_two{&ranks[1], 2, 1};
  EXPECT_THAT(balance(std::vector<WriteJob>{{5, all}, {9, last_two}, {8, all}, {1, last_two}}),
              ElementsAre(2, 1, 0, 2));
}

TEST(Balance, MakesRoomForJobsThatHaveNoChoice) {
  const RankList ranks{0, 1};
  EXPECT_THAT(balance(std::vector<WriteJob>{{9, {ranks.data(), 2, 0}}, {8, {ranks.data(), 1, 1}}}), ElementsAre(1, 0));
}

}  // namespace
}  // namespace cairn::plugin
