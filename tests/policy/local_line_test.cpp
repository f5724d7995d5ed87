#include "policy/local_line.h"

#include <gmock/gmock.h>

#include "policy/listings.h"

namespace cairn::test {
namespace {

/// Saved by the job with this number, which went on from the first one's step `from`.
Listed saved_by(int64_t job, int64_t step, int64_t from = 0, const Edit& edit = {}) {
  return saved_at(step, [&](Summary& summary) {
    if (job > 1) by_job("job " + std::to_string(job), from)(summary);
    summary.sequence = (job * kSequencesPerJob) + step;
    if (edit) edit(summary);
  });
}

std::vector<int64_t> steps_on_line(const std::vector<Listed>& local, const std::vector<Listed>& durable,
                                   const RunRecord& record = record_of_run()) {
  std::vector<int64_t> steps;
  for (const Listed& one : local_line(local, durable, record, site_of_run()))
    steps.push_back(one.summary->progress.step);
  return steps;
}

using testing::ElementsAre;

TEST(LocalLine, HasAllThatOneHistoryHasSavedBeforeAndAfterTheDurableCheckpoint) {
  EXPECT_THAT(steps_on_line({saved_by(1, 8), saved_by(1, 12), saved_by(2, 14, 12)}, {saved_by(1, 10)}),
              ElementsAre(8, 12, 14));
}

TEST(LocalLine, FollowsTheLatestJobEvenIfAnEarlierOneGotFurther) {
  EXPECT_THAT(steps_on_line({saved_by(1, 10), saved_by(1, 18), saved_by(2, 12, 10)}, {}), ElementsAre(10, 12));
}

TEST(LocalLine, NeverPartsFromTheNewestDurableCheckpoint) {
  EXPECT_THAT(steps_on_line({saved_by(1, 10), saved_by(1, 18)}, {saved_by(2, 12, 10)}), ElementsAre(10));
  EXPECT_THAT(steps_on_line({saved_by(1, 18)}, {saved_by(2, 12, 10, as_export)}), ElementsAre(18));
  const Listed damaged = moved_to(saved_by(2, 12, 10), "a/step-12.damaged");
  EXPECT_THAT(steps_on_line({saved_by(1, 18)}, {damaged}), ElementsAre(18));
}

TEST(LocalLine, LeavesOutOtherRunsAndWhatARollbackHasAbandoned) {
  RunRecord rolled_back = record_of_run();
  rolled_back.lineage = {.branch = 2, .id = "second"};
  rolled_back.history.ancestors["first"] = 10;
  EXPECT_THAT(steps_on_line({saved_by(1, 8), saved_by(1, 18), saved_by(2, 20, 0, of_other_run)}, {}, rolled_back),
              ElementsAre(8));
}

}  // namespace
}  // namespace cairn::test
