#include "policy/sharing.h"

#include <gmock/gmock.h>

#include <random>

#include "policy/listings.h"
#include "policy/retention.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;

/// Steps 1, 2 and so on.
std::vector<Listed> saves_with_losses(const std::vector<double>& losses) {
  std::vector<Listed> saves;
  saves.reserve(losses.size());
  for (const double loss : losses) {
    saves.push_back(saved_at(std::ssize(saves) + 1, [&](Summary& summary) { summary.metrics["loss"] = loss; }));
  }
  return saves;
}

TEST(ChooseSharing, TheSourceIsTheSaveBeforeLastUnlessOnlyOneIsKept) {
  const std::vector<Listed> saves = saves_with_losses({1, 1, 1});
  EXPECT_EQ(choose_sharing(saves, {}, 4).source, 1);
  EXPECT_THAT(choose_sharing(saves, {}, 4).fallbacks, ElementsAre(2));
  EXPECT_EQ(choose_sharing(saves, {.last = 1}, 4).source, 2);
  EXPECT_THAT(choose_sharing(saves, {.last = 1}, 4).fallbacks, ElementsAre());
  EXPECT_EQ(choose_sharing({saves[0]}, {}, 2).source, std::nullopt);
  EXPECT_EQ(choose_sharing({}, {.last = 1}, 1).source, std::nullopt);
}

TEST(ChooseSharing, AfterASaveOfTheSameStepEitherOfTheLastTwoMayBeTheFallback) {
  EXPECT_THAT(choose_sharing(saves_with_losses({1, 1, 1}), {}, 3).fallbacks, ElementsAre(2, 1));
}

TEST(ChooseSharing, ABestOneIsAFallbackOnlyIfItOutlastsThoseAfterIt) {
  const Keep keep{.last = 2, .best = 3, .metric = "loss"};
  EXPECT_THAT(choose_sharing(saves_with_losses({4, 3, 2, 1}), keep, 5).fallbacks, ElementsAre(3));
  EXPECT_THAT(choose_sharing(saves_with_losses({1, 3, 2, 4}), keep, 5).fallbacks, ElementsAre(3, 2, 0));
}

TEST(ChooseSharing, NothingBeforeTheLastMilestoneIsAFallback) {
  EXPECT_THAT(choose_sharing(saves_with_losses({1, 1, 1, 1, 1, 1, 1, 1}), {.last = 2, .every_steps = 3}, 9).fallbacks,
              ElementsAre(7, 5));
}

TEST(ChooseSharing, WhateverComesBeforeACheckpointAfterAnyPruningWasAmongItsFallbacks) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same cases every time
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  for (int trial = 0; trial < 200; ++trial) {
    const Keep keep{.last = below(4), .best = below(3), .metric = "loss", .every_steps = below(2) * below(7)};
    if (keep.last == 1 && keep.best == 0 && keep.every_steps == 0) continue;
    std::vector<Listed> saved;
    std::vector<Listed> kept;
    std::map<int64_t, std::vector<size_t>> fallbacks;  // by step
    for (int64_t step = 1; step <= 20; ++step) {
      fallbacks[step] = choose_sharing(saved, keep, step).fallbacks;
      saved.push_back(saved_at(step, [&](Summary& summary) {
        summary.metrics["loss"] = static_cast<double>(below(8));
        summary.finite = below(4) > 0;
      }));
      kept.push_back(saved.back());
      const std::vector<Retention> decisions = decide_retention(kept, keep);
      for (size_t i = kept.size(); i-- > 0;) {
        if (decisions[i] == Retention::prune) kept.erase(kept.begin() + static_cast<std::ptrdiff_t>(i));
      }
      for (size_t i = 1; i < kept.size(); ++i) {
        const auto before = static_cast<size_t>(kept[i - 1].summary->progress.step - 1);
        ASSERT_THAT(fallbacks[kept[i].summary->progress.step], testing::Contains(before)) << "in trial " << trial;
      }
    }
  }
}

}  // namespace
}  // namespace cairn::test
