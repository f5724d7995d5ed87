#include <fmt/format.h>
#include <gmock/gmock.h>

#include "core/thread_group.h"
#include "group/letters.h"

namespace cairn::test {
namespace {

/// Every third is empty.
std::string text_between(int from, int to) {
  return (from + to) % 3 == 0 ? "" : fmt::format("from {}{}to {}", from, '\0', to);
}

TEST(Gather, GivesRankZeroEveryTextAtAnyWorldSize) {
  for (int size = 1; size <= 13; ++size) {
    const auto failures = run_ranks(size, [&](Group& group, Group& /*commits*/) {
      std::vector<std::string> expected;
      for (int rank = 0; group.leads() && rank < size; ++rank) expected.push_back(text_between(rank, 0));
      EXPECT_EQ(gather(group, text_between(group.rank(), 0)), expected);
    });
    EXPECT_THAT(failures, testing::Each(""));
  }
}

TEST(LargestOfRanks, IsFoundOnAnyRank) {
  const auto failures = run_ranks(6, [&](Group& group, Group& /*commits*/) {
    for (int holder = 0; holder < 6; ++holder) {
      EXPECT_EQ(largest_of_ranks(group, group.rank() == holder ? UINT64_MAX : group.rank()), UINT64_MAX);
    }
  });
  EXPECT_THAT(failures, testing::Each(""));
}

TEST(AllToAll, GivesEachRankWhatTheOthersHaveForIt) {
  for (int size = 1; size <= 9; ++size) {
    const auto failures = run_ranks(size, [&](Group& group, Group& /*commits*/) {
      std::vector<std::string> outgoing;
      std::vector<std::string> expected;
      for (int peer = 0; peer < size; ++peer) {
        outgoing.push_back(text_between(group.rank(), peer));
        expected.push_back(peer == group.rank() ? "" : text_between(peer, group.rank()));
      }
      EXPECT_EQ(all_to_all(group, outgoing), expected);
    });
    EXPECT_THAT(failures, testing::Each(""));
  }
}

}  // namespace
}  // namespace cairn::test
