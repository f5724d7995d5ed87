#include <gmock/gmock.h>

#include <limits>

#include "loop/lr_schedule.h"
#include "loop/metrics_file.h"
#include "loop/standard_hooks.h"
#include "support/files.h"

namespace cairn::trainer {
namespace {

using test::read_file;
using test::write_file;
using testing::ElementsAre;

TEST(LearningRateTest, WarmsUpAndThenFollowsACosine) {
  const OptimizerConfig config{.lr = 1, .min_lr = 0.2, .warmup_steps = 4};
  EXPECT_EQ(learning_rate(config, 1, 10), 0.25);
  EXPECT_EQ(learning_rate(config, 4, 10), 1);
  EXPECT_DOUBLE_EQ(learning_rate(config, 6, 10), 0.8);
  EXPECT_DOUBLE_EQ(learning_rate(config, 7, 10), 0.6);
  EXPECT_EQ(learning_rate(config, 10, 10), 0.2);
}

TEST(LearningRateTest, TakesARunThatEndsWithinItsWarmUp) {
  const OptimizerConfig config{.lr = 1, .min_lr = 0.2, .warmup_steps = 4};
  EXPECT_EQ(learning_rate(config, 2, 2), 0.5);
  EXPECT_EQ(learning_rate(config, 4, 4), 1);
}

TEST(HooksTest, RunByPriorityAndThenInTheOrderAdded) {
  std::string calls;
  Hooks hooks;
  for (const auto& [priority, letter] : {std::pair{5, "b"}, {9, "d"}, {-1, "a"}, {5, "c"}}) {
    const std::string name = letter;
    hooks.add(priority, {.after_step = [&, name](StepReport&) { calls += name + ".step "; },
                         .after_epoch = [&, name](StepReport&) { calls += name + ".epoch "; },
                         .at_end = [&, name] { calls += name + ".end "; }});
  }
  hooks.add(0, {});

  StepReport report;
  hooks.after_step(report);
  EXPECT_EQ(std::exchange(calls, ""), "a.step b.step c.step d.step ");
  report.ends_epoch = true;
  hooks.after_step(report);
  EXPECT_EQ(std::exchange(calls, ""), "a.step a.epoch b.step b.epoch c.step c.epoch d.step d.epoch ");
  hooks.at_end();
  EXPECT_EQ(calls, "a.end b.end c.end d.end ");
}

TEST(HooksTest, EvaluateOnceWhenDueAndInTimeForTheCheckpoint) {
  int evaluations = 0;
  std::vector<int64_t> saved_with_metric;
  Hooks hooks;
  hooks.add(priority::kCheckpoint, {.after_step = [&](const StepReport& report) {
              if (report.metrics.contains("eval_loss")) saved_with_metric.push_back(report.step);
            }});
  hooks.add(priority::kEvaluation,
            evaluation_hook({.every_steps = 4, .every_epochs = 2}, [&] { return ++evaluations; }));

  for (int64_t step = 1; step <= 13; ++step) {
    StepReport report{.step = step, .epoch = (step + 2) / 3, .ends_epoch = step % 3 == 0, .ends_training = step == 13};
    hooks.after_step(report);
  }
  EXPECT_THAT(saved_with_metric, ElementsAre(4, 6, 8, 12, 13));
  EXPECT_EQ(evaluations, 5);
}

TEST(MetricsFileTest, WritesValidJsonWithFloatsThatRoundTrip) {
  const test::TemporaryFolder run;
  MetricsFile file(lines_in_folder(run.path(), 0));
  const Metrics metrics{{"loss", std::numeric_limits<double>::quiet_NaN()}, {"lr", 0.1 + 0.2}};
  file.append({.step = 1, .epoch = 1, .samples = {4, 2}, .metrics = metrics}, /*with_samples=*/true);
  EXPECT_EQ(read_file(run / "metrics.jsonl"),
            "{\"step\":1,\"epoch\":1,\"loss\":null,\"lr\":0.30000000000000004,\"samples\":[4,2]}\n");
}

TEST(MetricsFileTest, PutsASaveInTheNextLineOrElseInTheLast) {
  const test::TemporaryFolder run;
  write_file(run / "metrics.jsonl", "{\"step\":1}\n");
  MetricsFile file(lines_in_folder(run.path(), 1));
  file.append({.step = 2, .epoch = 1}, /*with_samples=*/false);
  file.add({.stream = "a", .step = 1, .bytes = 100, .blocked_seconds = 0.5, .commit_seconds = 2});
  file.append({.step = 3, .epoch = 1}, /*with_samples=*/false);
  file.end_lines();
  file.add({.stream = "b", .step = 3, .bytes = 8, .blocked_seconds = 4, .commit_seconds = 4});
  EXPECT_EQ(read_file(run / "metrics.jsonl"),
            R"({"step":1}
{"step":2,"epoch":1}
{"step":3,"epoch":1,"saves":[)"
            R"({"stream":"a","step":1,"bytes":100,"blocked_seconds":0.5,"commit_seconds":2.0,"bytes_per_second":50.0},)"
            R"({"stream":"b","step":3,"bytes":8,"blocked_seconds":4.0,"commit_seconds":4.0,"bytes_per_second":2.0}]}
)");
}

TEST(MetricsFileTest, SetsAsideTheLinesAfterTheResumedStep) {
  const test::TemporaryFolder run;
  write_file(run / "metrics.jsonl", "{\"step\":1}\n{\"step\":2}\n{\"step\":3}\n{\"st");
  write_file(run / "metrics.dropped.jsonl", "earlier\n");
  MetricsFile(lines_in_folder(run.path(), 1)).append({.step = 2, .epoch = 1}, /*with_samples=*/false);
  EXPECT_EQ(read_file(run / "metrics.jsonl"), "{\"step\":1}\n{\"step\":2,\"epoch\":1}\n");
  EXPECT_EQ(read_file(run / "metrics.dropped.jsonl"), "earlier\n{\"step\":2}\n{\"step\":3}\n{\"st\n");
}

TEST(MetricsFileTest, NeverChangesTheFilesOfACopyThatIsMadeOfLinks) {
  const test::TemporaryFolder runs;
  const std::string lines = "{\"step\":1}\n{\"step\":2}\n";
  write_file(runs / "original/metrics.jsonl", lines);
  write_file(runs / "original/metrics.dropped.jsonl", "earlier\n");
  for (const auto& [copy, flags] : {std::pair("hard", "-al"), std::pair("soft", "-as")}) {
    ASSERT_TRUE(
        test::succeeds(std::string("cp ") + flags + " " + (runs / "original").string() + " " + (runs / copy).string()));
    MetricsFile(lines_in_folder(runs / copy, 1)).append({.step = 2, .epoch = 1}, /*with_samples=*/false);
    EXPECT_EQ(read_file(runs / copy / "metrics.jsonl"), "{\"step\":1}\n{\"step\":2,\"epoch\":1}\n");
  }
  EXPECT_EQ(read_file(runs / "original/metrics.jsonl"), lines);
  EXPECT_EQ(read_file(runs / "original/metrics.dropped.jsonl"), "earlier\n");

  MetricsFile running(lines_in_folder(runs / "original", 2));
  std::filesystem::create_hard_link(runs / "original/metrics.jsonl", runs / "backup.jsonl");
  running.append({.step = 3, .epoch = 1}, /*with_samples=*/false);
  EXPECT_EQ(read_file(runs / "backup.jsonl"), lines);
  EXPECT_EQ(read_file(runs / "original/metrics.jsonl"), lines + "{\"step\":3,\"epoch\":1}\n");
}

TEST(MetricsFileTest, DropsOnlyATornLineWhenNothingElseIsAhead) {
  const test::TemporaryFolder run;
  write_file(run / "metrics.jsonl", "{\"step\":1}\ngarbled\n{\"step\":3}\n{\"st");
  const MetricsFile file(lines_in_folder(run.path(), 3));
  EXPECT_EQ(read_file(run / "metrics.jsonl"), "{\"step\":1}\ngarbled\n{\"step\":3}\n");
}

TEST(MetricsFileTest, LeavesAFileThatEndsAtTheResumedStep) {
  const test::TemporaryFolder run;
  write_file(run / "metrics.jsonl", "{\"step\":1}\n");
  const MetricsFile file(lines_in_folder(run.path(), 1));
  EXPECT_EQ(read_file(run / "metrics.jsonl"), "{\"step\":1}\n");
  EXPECT_THAT(test::names_in(run.path()), ElementsAre("metrics.jsonl"));
}

}  // namespace
}  // namespace cairn::trainer
