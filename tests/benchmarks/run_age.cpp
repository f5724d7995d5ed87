// Whether the cost of a save, or of a dry run, grows with the number of checkpoints that a run has.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "benchmarks/benchmarks.h"
#include "core/plain_job.h"

namespace cairn {
namespace {

struct Timings {
  std::vector<double> seconds;

  void time(const std::function<void()>& work) {
    const double start = steady_seconds();
    work();
    seconds.push_back(steady_seconds() - start);
    std::ranges::sort(seconds);
  }

  double median() const { return seconds[seconds.size() / 2]; }

  std::string text() const {
    return fmt::format("{:.1f} ms ({:.1f} to {:.1f})", 1e3 * median(), 1e3 * seconds.front(), 1e3 * seconds.back());
  }
};

Config saving_every_step(const Path& run, const Keep& keep) {
  Stream stream = test::stream_of("a", "zero_sharded", {.steps = 1});
  stream.mode = SaveMode::sync;
  stream.keep = keep;
  stream.share = false;  // the large tensor never changes, and would not be written again
  return {.dir = run, .streams = {stream}};
}

void measure_saves() {
  constexpr int64_t kArchived = 5000;
  constexpr int kTrials = 101;
  const test::TemporaryFolder folder;
  // The milestones lie so far apart that each timed save prunes one checkpoint, in both runs.
  constexpr int64_t kApart = 1000;
  const Keep keep{.last = 2, .every_steps = kApart};
  Config old = saving_every_step(folder / "old", keep);
  {
    Config archiving = old;
    archiving.streams[0].every.steps = kApart;
    test::PlainJob job(archiving);
    job.engine.resume();
    job.train_to(kArchived * kApart);
  }
  sync();
  test::PlainJob beside_many(old);
  test::PlainJob beside_none(saving_every_step(folder / "new", keep));
  beside_many.engine.resume();
  beside_none.engine.resume();
  const auto save = [](test::PlainJob& job, int64_t times) { job.train_to(job.engine.progress().step + times); };
  const auto compare = [&](std::string_view state) {
    save(beside_many, 3);
    save(beside_none, 3);
    Timings many;
    Timings none;
    for (int trial = 0; trial < kTrials; ++trial) {
      many.time([&] { save(beside_many, 1); });
      none.time([&] { save(beside_none, 1); });
    }
    fmt::print("  {:8} beside none: {}   beside {}: {}   ratio {:.2f}\n", state, none.text(), kArchived, many.text(),
               many.median() / none.median());
  };

  fmt::print("A save with pruning, median and range of {} in turn (target: a ratio of at most 1.2)\n", kTrials);
  compare("2.4 kB");
  // The state of the run that `cairn init` sets up has this size.
  for (test::PlainJob* job : {&beside_many, &beside_none}) {
    job->state.add({.model = "default", .name = "large", .shape = {2'500'000}});
  }
  compare("10 MB");
}

void measure_dry_runs() {
  constexpr int kTrials = 7;
  constexpr int64_t kSaves = 1000;
  const test::TemporaryFolder folder;
  fmt::print("A dry run, median and range of {} in turn (target: a ratio of at most 12)\n", kTrials);
  const std::vector<std::pair<std::string, Keep>> policies{
      {"keeps all", {}}, {"keeps the last 2", {.last = 2}}, {"keeps every other, too", {.last = 2, .every_steps = 2}}};
  for (const auto& [name, keep] : policies) {
    Config config = saving_every_step(folder / "run", keep);
    config.dry_run = true;
    const auto dry_run = [&](int64_t saves) {
      test::PlainJob job(config);
      job.engine.resume();
      job.train_to(saves);
    };
    Timings few;
    Timings many;
    for (int trial = 0; trial < kTrials; ++trial) {
      few.time([&] { dry_run(kSaves); });
      many.time([&] { dry_run(10 * kSaves); });
    }
    fmt::print("  {:24} {} saves: {}   {} saves: {}   ratio {:.1f}\n", name, kSaves, few.text(), 10 * kSaves,
               many.text(), many.median() / few.median());
  }
}

}  // namespace

void measure_run_age() {
  measure_saves();
  measure_dry_runs();
}

}  // namespace cairn
