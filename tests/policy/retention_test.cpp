#include "policy/retention.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "policy/bases.h"
#include "policy/listings.h"

namespace cairn::test {
namespace {

std::vector<int64_t> steps_in(const std::vector<Listed>& checkpoints) {
  std::vector<int64_t> steps(checkpoints.size());
  std::ranges::transform(checkpoints, steps.begin(), [](const Listed& one) { return one.summary->progress.step; });
  return steps;
}

/// Takes out those that are pruned. With an archive, it moves those that are archived there.
void apply_retention(std::vector<Listed>& checkpoints, const Keep& keep, std::vector<Listed>* archive = nullptr) {
  const std::vector<Retention> decisions = decide_retention(checkpoints, keep);
  std::vector<Listed> left;
  for (size_t i = 0; i < checkpoints.size(); ++i) {
    if (decisions[i] == Retention::prune) continue;
    (decisions[i] == Retention::archive && archive != nullptr ? *archive : left).push_back(checkpoints[i]);
  }
  checkpoints = left;
}

TEST(RetentionPolicy, KeepsTheUnionOfItsRules) {
  constexpr double kAbsent = -1;
  const double nan = std::nan("");
  struct Case {
    const char* what;
    Keep keep;
    std::vector<double> losses;  // at steps 10, 20, ...
    std::vector<int64_t> kept;
  };
  const std::vector<Case> cases{
      {"everything by default", {}, {3, 2, 1}, {10, 20, 30}},
      {"the last", {.last = 2}, {1, 2, 3, 4}, {30, 40}},
      {"the lowest, and the newest", {.best = 2, .metric = "loss"}, {3, 1, 2, 5, 4}, {20, 30, 50}},
      {"the highest", {.best = 1, .metric = "loss", .prefer = Prefer::highest}, {3, 9, 2, 5}, {20, 40}},
      {"the older of equals", {.best = 1, .metric = "loss"}, {1, 1, 1}, {10, 30}},
      {"every nth step", {.every_steps = 20}, {1, 1, 1, 1, 1}, {20, 40, 50}},
      {"a union", {.last = 2, .best = 1, .metric = "loss", .every_steps = 30}, {1, 5, 5, 5, 5, 5, 5}, {10, 30, 60, 70}},
      {"no metric is never best", {.best = 2, .metric = "loss"}, {kAbsent, 7, kAbsent, kAbsent}, {20, 40}},
      {"NaN is never best", {.best = 1, .metric = "loss"}, {nan, 7, 8, 9}, {20, 40}},
      {"the last finite one outlives a divergence", {.last = 2}, {2, 1, nan, nan, nan}, {20, 40, 50}}};
  for (const Case& one : cases) {
    std::vector<Listed> checkpoints;
    checkpoints.reserve(one.losses.size());
    for (const double loss : one.losses) {
      checkpoints.push_back(saved_at(10 * (std::ssize(checkpoints) + 1), [&](Summary& summary) {
        summary.finite = !std::isnan(loss);
        if (loss != kAbsent) summary.metrics["loss"] = loss;
      }));
    }
    apply_retention(checkpoints, one.keep);
    EXPECT_EQ(steps_in(checkpoints), one.kept) << one.what;
  }
}

TEST(RetentionPolicy, LeavingOutTheArchivedChangesNoLaterDecision) {
  std::mt19937 random(14);  // NOLINT(bugprone-random-generator-seed): the same cases every time
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  size_t archived = 0;
  for (int trial = 0; trial < 100; ++trial) {
    const Keep keep{.last = below(4), .best = below(3), .metric = "loss", .every_steps = 1 + below(4)};
    std::vector<Listed> all;
    std::vector<Listed> unarchived;
    std::vector<Listed> archive;
    for (int64_t step = 1; step <= 25; ++step) {
      all.push_back(saved_at(step, [&](Summary& summary) {
        summary.metrics["loss"] = static_cast<double>(below(20));
        summary.finite = below(5) > 0;
        if (below(5) == 0) as_export(summary);
      }));
      unarchived.push_back(all.back());
      apply_retention(all, keep);
      apply_retention(unarchived, keep, &archive);
    }
    archived += archive.size();
    archive.insert(archive.end(), unarchived.begin(), unarchived.end());
    ASSERT_THAT(steps_in(archive), testing::UnorderedElementsAreArray(steps_in(all))) << "trial " << trial;
  }
  EXPECT_GT(archived, 0);
}

TEST(BasesPolicy, KnowsABaseByItsFilesOrByWhereItLies) {
  struct Case {
    const char* what;
    BaseReference reference;
    bool is_base;
  };
  const std::vector<Case> cases{{"its files", {"files:10"}, true},
                                {"other files, wherever they were", {"files:9", "/run/a/step-10"}, false},
                                {"its place", {"weights:1", "/run/a/step-10", "gone"}, true},
                                {"its place after the run has moved", {"weights:1", "/old/a/step-10", "step-10"}, true},
                                {"another place", {"weights:1", "/models/base", "../../models/base"}, false}};
  for (const Case& one : cases) {
    const Listed delta = saved_at(20, [&](Summary& summary) { summary.base = one.reference; });
    EXPECT_EQ(is_base_of(saved_at(10), delta), one.is_base) << one.what;
  }
}

TEST(BasesPolicy, ABaseIsNeededUntilItsLastDeltaHasGone) {
  const auto delta_at = [](int64_t step) { return saved_at(step, [](Summary& it) { it.base = {"files:10"}; }); };
  Bases bases;
  for (const int64_t step : {20, 30}) bases.add_base_of(delta_at(step));
  // The one at 40 was never added.
  for (const int64_t step : {20, 40}) bases.remove_base_of(delta_at(step));
  EXPECT_TRUE(bases.contains(saved_at(10)));
  bases.remove_base_of(delta_at(30));
  EXPECT_FALSE(bases.contains(saved_at(10)));
}

}  // namespace
}  // namespace cairn::test
