// Which replicas read, and which are fed by whom.
#include "load/lineup.h"

#include <gmock/gmock.h>

#include <numeric>

namespace cairn::test {
namespace {

TEST(Lineup, EachShareIsReadOnceAndReachesEveryTeam) {
  for (const size_t count : {2, 16, 17, 33, 100, 1000, 16384}) {
    SCOPED_TRACE(count);
    RankList replicas(count);
    std::iota(replicas.begin(), replicas.end(), 0);
    std::vector<Lineup> lineups;
    for (const uint32_t rank : replicas) lineups.push_back(line_up(replicas, rank, 16));

    size_t readers = 0;
    size_t fed = 0;
    size_t with_feeder = 0;
    for (const uint32_t rank : replicas) {
      const Lineup& own = lineups[rank];
      ASSERT_EQ(own.team.at(own.self), rank);
      ASSERT_EQ(own.team, lineups[own.team.front()].team);
      ASSERT_EQ(own.shares, lineups.front().shares);
      ASSERT_THAT(own.team.size(), testing::AllOf(testing::Ge(own.shares), testing::Le(16)));
      ASSERT_LE(own.fed.size(), 2);
      for (const int below : own.fed) {
        ASSERT_EQ(lineups[below].feeder, static_cast<int>(rank));
        ASSERT_EQ(lineups[below].self, own.self);
        ASSERT_EQ(lineups[below].depth, own.depth + 1);
      }
      readers += own.self < own.shares && !own.feeder ? 1 : 0;
      fed += own.fed.size();
      with_feeder += own.feeder ? 1 : 0;
    }
    EXPECT_EQ(readers, lineups.front().shares);
    EXPECT_EQ(fed, with_feeder);
  }
}

}  // namespace
}  // namespace cairn::test
