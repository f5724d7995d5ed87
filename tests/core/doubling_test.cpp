#include "group/doubling.h"

#include <gmock/gmock.h>

#include "core/thread_group.h"

namespace cairn::test {
namespace {

TEST(SumByDoubling, GivesEveryRankTheWrappingSumAtAnyWorldSize) {
  for (int size = 1; size <= 13; ++size) {
    const auto failures = run_ranks(size, [&](Group& group, Group& /*commits*/) {
      std::vector<uint64_t> words{uint64_t{1} << static_cast<unsigned>(group.rank()), UINT64_MAX};
      sum_by_doubling(group.rank(), size, words, std::bind_front(&Group::exchange, &group));
      EXPECT_THAT(words, testing::ElementsAre((1U << static_cast<unsigned>(size)) - 1, UINT64_MAX - size + 1));
    });
    EXPECT_THAT(failures, testing::Each(""));
  }
}

TEST(BroadcastByDoubling, ReachesEveryRankFromAnyRoot) {
  for (int size = 1; size <= 9; ++size) {
    const auto failures = run_ranks(size, [&](Group& group, Group& /*commits*/) {
      for (int root = 0; root < size; ++root) {
        int word = group.rank();
        broadcast_by_doubling(group.rank(), size, std::as_writable_bytes(std::span(&word, 1)), root,
                              std::bind_front(&Group::exchange, &group));
        EXPECT_EQ(word, root);
      }
    });
    EXPECT_THAT(failures, testing::Each(""));
  }
}

}  // namespace
}  // namespace cairn::test
