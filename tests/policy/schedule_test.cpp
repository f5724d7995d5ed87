#include "policy/schedule.h"

#include <gmock/gmock.h>

namespace cairn::test {
namespace {

/// Each step takes 10 s, an epoch has 5 steps, and an episode has 3.
TEST(SchedulePolicy, EachConditionCountsByItself) {
  const std::vector<std::pair<Every, std::vector<int64_t>>> cases{
      {{}, {}},
      {{.steps = 6}, {6, 12, 18}},
      {{.epochs = 2}, {10, 20}},
      {{.episodes = 3}, {9, 18}},
      {{.seconds = 70}, {7, 14}},
      {{.seconds = 45}, {5, 9, 14, 18}},
      {{.steps = 6, .seconds = 40}, {4, 6, 8, 12, 16, 18, 20}},
      {{.steps = 7, .epochs = 3, .episodes = 4}, {7, 12, 14, 15}}};
  for (const auto& [every, expected] : cases) {
    Trigger trigger(every);
    Tick tick{.seconds = 10};
    std::vector<int64_t> saved;
    for (int64_t step = 1; step <= 20; ++step) {
      tick.ends_epoch = step % 5 == 0;
      tick.ends_episode = step % 3 == 0;
      tick.progress = after_step(tick.progress, tick.ends_epoch, tick.ends_episode);
      if (!trigger.due(tick)) continue;
      trigger.saved();
      saved.push_back(step);
    }
    EXPECT_EQ(saved, expected);
  }
}

TEST(SchedulePolicy, OverheadCountsStepsThatABackgroundSaveSlowsDown) {
  Trigger trigger({.overhead = 0.1});
  ASSERT_TRUE(trigger.due({.seconds = 1}));
  trigger.saved();
  // Nothing blocks, but two steps take 0.5 s longer each. So the next save is due 10 s after this one.
  EXPECT_FALSE(trigger.due({.seconds = 1.5, .saving = true}));
  EXPECT_FALSE(trigger.due({.seconds = 1.5}));
  for (int step = 0; step < 6; ++step) EXPECT_FALSE(trigger.due({.seconds = 1}));
  EXPECT_TRUE(trigger.due({.seconds = 1}));
}

TEST(SchedulePolicy, FinishSavesWhatTheRunWouldOtherwiseLack) {
  struct Case {
    const char* what;
    bool is_resumable;
    bool has_step;
    bool was_cut_short;
    bool saves;
  };
  const std::vector<Case> cases{{"the state, at the end", true, false, false, true},
                                {"an export, at the end", false, false, false, true},
                                {"the state, after a stop", true, false, true, true},
                                {"an export, after a stop", false, false, true, false},
                                {"the step that was just resumed", true, true, false, false}};
  for (const Case& one : cases) {
    EXPECT_EQ(saves_at_finish(one.is_resumable, one.has_step, one.was_cut_short), one.saves) << one.what;
  }
}

}  // namespace
}  // namespace cairn::test
