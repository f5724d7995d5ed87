// SIGKILL for a random rank at a random moment, over and over, while all three plugins save.
#include <csignal>
#include <iostream>
#include <random>
#include <thread>

#include "cluster/highest_after.h"
#include "cluster/soak.h"
#include "end_to_end/fixture.h"

namespace cairn::test {
namespace {

const std::vector<std::string> kStreams{"state", "whole", "export"};
/// A step at which they all save.
constexpr int64_t kCommonStep = 6;

/// The parameter is the seed, which also picks the layout and the way to save.
class KillTest : public TrainingTest, public testing::WithParamInterface<int> {
 protected:
  Training training(const std::string& dir) const {
    const std::vector<std::string> strategies{"zero1", "zero3", "ddp", "zero2"};
    const std::vector<std::string> modes{"overlap", "async", "sync"};
    Settings settings{"train.steps=1000000",
                      "run.timeout=1000",  // which nobody may have to wait out
                      "train.strategy=" + strategies[GetParam() % strategies.size()],
                      "checkpoint.state.every.steps=2",
                      "checkpoint.whole.plugin=ddp_full",
                      "checkpoint.whole.every.steps=3",
                      "checkpoint.export.plugin=hf_export",
                      "checkpoint.export.every.steps=2",
                      "checkpoint.export.options={delta='last_full',full_every=3}"};
    for (const std::string& stream : kStreams) {
      settings.push_back("checkpoint." + stream + ".keep.last=2");
      settings.push_back("checkpoint." + stream + ".mode=" + modes[GetParam() % modes.size()]);
      if (GetParam() >= 6) settings.push_back("checkpoint." + stream + ".staging_limit=8000");
      if (GetParam() % 2 == 1) settings.push_back("checkpoint." + stream + ".on_error=continue");
    }
    return {.dir = dir, .ranks = GetParam() % 5 == 4 ? 3 : 2, .settings = settings};
  }

  int random_below(int bound) { return static_cast<int>(random_() % bound); }

  void pause_up_to(int microseconds) {
    std::this_thread::sleep_for(std::chrono::microseconds(random_below(microseconds)));
  }

  /// Stops a rank, so that what is on disk is what its kill meets: mostly in a save, but also as the ranks
  /// start, recover, load and train.
  void freeze_at_random(Process& job, pid_t rank, int phase) {
    if (phase == 1) job.await_log(reported_ > 0 ? "resumed from" : "training ");
    if (phase >= 2) job.await_log("saved ");
    pause_up_to(phase == 0 ? 1'500'000 : 100'000);
    kill(rank, SIGSTOP);
    if (phase < 3) return;
    job.await("a save in flight", [&] {
      if (has_staging()) return true;
      kill(rank, SIGCONT);
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      kill(rank, SIGSTOP);
      return false;
    });
  }

  bool has_staging() const {
    return std::ranges::any_of(kStreams, [&](const std::string& stream) {
      const auto is_staging = [](const std::string& name) { return name.starts_with(".cairn-staging-"); };
      return exists(folder_ / "run" / stream) && std::ranges::any_of(names_in(folder_ / "run" / stream), is_staging);
    });
  }

  void start_and_kill() {
    const Training run = training("run");
    Process job = start(run);
    job.await("the ranks", [&] { return std::ssize(job.children()) == run.ranks; });
    const int victim = random_below(run.ranks);
    const pid_t pid = job.children().at(victim);
    freeze_at_random(job, pid, random_below(10));
    const bool staging = has_staging();
    kill(pid, SIGKILL);

    const Outcome outcome = job.wait();
    ASSERT_THAT(outcome,
                testing::AllOf(ExitsWith(128 + SIGKILL), Logs("rank " + std::to_string(victim) + " was killed")));
    check_log(outcome);
    // Before training begins, a staging folder is one that the last kill left.
    in_saves_ += staging && outcome.err.find("training ") != std::string::npos ? 1 : 0;
  }

  void check_log(const Outcome& outcome) {
    EXPECT_THAT(outcome.err, testing::Not(testing::HasSubstr("damaged")));
    if (outcome.err.find("training ") != std::string::npos) {
      EXPECT_GE(highest_after("resumed from .* at step ", outcome.err), reported_) << "a commit was lost: " << outcome;
    }
    reported_ = std::max(reported_, highest_after("saved \\S*run/(?:state|whole)/step-", outcome.err));
  }

  std::mt19937 random_{static_cast<unsigned>(GetParam())};
  int64_t reported_ = 0;  ///< the last resumable step that the log has called saved
  int in_saves_ = 0;
};

TEST_P(KillTest, TheRunEndsBitIdenticalToOneThatWasNeverInterrupted) {
  const int kills = is_soak() ? 20 : 4;
  for (int done = 0; done < kills; ++done) ASSERT_NO_FATAL_FAILURE(start_and_kill()) << "at kill " << done + 1;
  std::cout << kills << " kills, " << in_saves_ << " with a save in flight\n";

  const int64_t end = (highest_after("\"step\":", metrics("run")) / kCommonStep + 2) * kCommonStep;
  for (const char* dir : {"run", "straight"}) {
    Training to_the_end = training(dir);
    to_the_end.stop_after = end;
    const Outcome outcome = train(to_the_end);
    ASSERT_THAT(outcome, Succeeds());
    if (to_the_end.dir == "run") check_log(outcome);
  }
  EXPECT_EQ(metrics("run"), metrics("straight"));
  for (const std::string& stream : kStreams) {
    const std::string last = stream + "/step-" + std::to_string(end);
    EXPECT_THAT(cairn({"diff", "run/" + last, "straight/" + last}), Succeeds());
    EXPECT_EQ(names_in(folder_ / "run" / stream), names_in(folder_ / "straight" / stream));
  }
}

INSTANTIATE_TEST_SUITE_P(Seed, KillTest, testing::Range(0, is_soak() ? 10 : 1));

}  // namespace
}  // namespace cairn::test
