#include "group/alike.h"

#include <gmock/gmock.h>

#include <random>

#include "core/thread_group.h"
#include "group/host_map.h"

namespace cairn::test {
namespace {

using Ranks = std::vector<uint32_t>;

std::set<uint64_t> keys_of_rank(int rank, int size) {
  std::mt19937 random((100 * size) + rank);
  std::set<uint64_t> keys;
  for (size_t count = random() % 4; count > 0; --count) keys.insert(UINT64_MAX - (random() % 7));
  return keys;
}

TEST(RanksWithKeys, GivesEachRankAllThatHaveItsKeysAtAnyWorldSize) {
  for (int size = 1; size <= 19; ++size) {
    const auto failures = run_ranks(size, [&](Group& group, Group& /*commits*/) {
      const std::set<uint64_t> mine = keys_of_rank(group.rank(), size);
      std::map<uint64_t, Ranks> expected;
      for (int rank = 0; rank < size; ++rank) {
        for (const uint64_t key : keys_of_rank(rank, size)) {
          if (mine.contains(key)) expected[key].push_back(rank);
        }
      }
      EXPECT_EQ(ranks_with_keys(group, mine), expected);
    });
    EXPECT_THAT(failures, testing::Each(""));
  }
}

TEST(DistinctTexts, ComeInTheOrderOfTheirFirstRanksAndMayBeAnyBytes) {
  using testing::ElementsAre;
  using testing::FieldsAre;
  const std::string bytes("\xff\0z", 3);
  const std::vector<std::optional<std::string>> texts{std::nullopt, bytes, "", bytes, "a", bytes, "", bytes};
  const auto failures = run_ranks(8, [&](Group& group, Group& /*commits*/) {
    const std::optional<std::string>& mine = texts[group.rank()];
    EXPECT_THAT(distinct_texts(group, mine),
                ElementsAre(FieldsAre(Ranks{1, 3, 5, 7}, bytes), FieldsAre(Ranks{2, 6}, ""), FieldsAre(Ranks{4}, "a")));
    EXPECT_EQ(first_with(group, mine.value_or("")), group.rank() <= 1 || group.rank() == 4);
    EXPECT_FALSE(same_everywhere(group, group.rank() == 7 ? "other" : "same"));
    EXPECT_TRUE(same_everywhere(group, "same"));
  });
  EXPECT_THAT(failures, testing::Each(""));
}

TEST(HostMap, NumbersHostsByTheirFirstRanksInAnyLayout) {
  for (int size = 1; size <= 17; ++size) {
    std::mt19937 random(size);
    std::vector<std::string> names;
    std::vector<std::string> in_order;
    for (int rank = 0; rank < size; ++rank) {
      names.push_back(std::to_string(random() % 6));
      if (std::ranges::count(in_order, names.back()) == 0) in_order.push_back(names.back());
    }
    const auto failures = run_ranks(size, [&](Group& group, Group& /*commits*/) {
      const HostMap hosts(group, names[group.rank()]);
      ASSERT_EQ(hosts.count(), std::ssize(in_order));
      for (int host = 0; host < hosts.count(); ++host) {
        Ranks expected;
        for (int rank = 0; rank < size; ++rank) {
          if (names[rank] == in_order[host]) expected.push_back(rank);
        }
        EXPECT_EQ(hosts.ranks_on(host), expected);
      }
      EXPECT_EQ(in_order[hosts.own()], names[group.rank()]);
    });
    EXPECT_THAT(failures, testing::Each(""));
  }
}

}  // namespace
}  // namespace cairn::test
