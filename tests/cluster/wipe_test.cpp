// A random host is killed at a random moment and comes back with an empty disk, over and over.
#include <chrono>
#include <iostream>
#include <random>
#include <set>
#include <thread>

#include "cluster/highest_after.h"
#include "cluster/hosts.h"

namespace cairn::test {
namespace {

constexpr int64_t kDurableEvery = 8;

int number_in(const char* variable, int fallback) {
  const char* const text = std::getenv(variable);
  return text != nullptr ? std::stoi(text) : fallback;
}

/// The step that the logs have promised so far. With two copies, a local checkpoint outlasts the loss of one host, and
/// the loss of another only once its copies have been made again.
class Promise {
 public:
  int64_t step() const { return std::max(durable_, wiped_.size() <= 1 ? local_ : 0); }
  bool is_fallback(int64_t resumed) const { return resumed < local_; }
  bool has_durable() const { return durable_ > 0; }

  /// Of a job that has resumed.
  void note_log(const std::string& log, int64_t resumed) {
    if (is_fallback(resumed)) local_ = 0;
    durable_ = std::max(durable_, highest_after("saved \\S*run/state/step-", log));
    const int64_t whole = highest_after("(?:saved|made the lost copies of) \\S*/fast/step-", log);
    if (whole == 0 || whole < local_) return;
    local_ = whole;
    wiped_.clear();
  }

  void note_wipe(int host) { wiped_.insert(host); }

 private:
  int64_t durable_ = 0;
  int64_t local_ = 0;
  std::set<int> wiped_;  // since local_ was last known to have all its copies
};

class WipeTest : public HostsTest {
 protected:
  Command program() const { return Training{.settings = training_ + local_stream(1)}.command(); }

  Seats shuffled_seats() {
    Seats seats{{0}, {1}, {2}};
    std::ranges::shuffle(seats, random_);
    return seats;
  }

  int random_below(int bound) { return static_cast<int>(random_() % bound); }

  /// In saves and not in seconds, so that the kills fall on the same parts of the protocol on any machine.
  void pause_up_to(int saves) { std::this_thread::sleep_for(save_time_ * saves * random_below(1000) / 1000); }

  int64_t last_step() const { return highest_after("\"step\":", metrics("run")); }

  /// Mostly among saves, but also as the hosts report and fetch, and as they make the lost copies again.
  void await_random_moment(Process& first, int64_t step_before) {
    // Without a durable checkpoint, a job that has lost too much would rightly refuse to start.
    const int phase = promise_.has_durable() ? random_below(5) : -1;
    if (phase == -1) first.await_log("run/state/step-");
    if (phase == 0) {
      first.await("the new host's folder", [&] { return !names_in(hosts_.disk(last_wiped_)).empty(); });
    } else if (phase == 1) {
      first.await_log("resumed from");
    } else {
      const int64_t step = step_before + 1 + random_below(3);
      first.await_log("/fast/step-" + std::to_string(step));
      const auto begin = std::chrono::steady_clock::now();
      first.await_log("/fast/step-" + std::to_string(step + 1));
      save_time_ = std::max(save_time_ / 2, std::chrono::steady_clock::now() - begin);
    }
    pause_up_to(2);
  }

  void start_kill_and_wipe() {
    const int64_t before = promise_.has_durable() ? last_step() : kDurableEvery;
    HostsJob job(hosts_, shuffled_seats(), launcher_, program());
    await_random_moment(job.first(), before);
    last_wiped_ = random_below(kHosts);
    hosts_.kill_all_on(last_wiped_);
    // The others go on for a moment, and meet the loss.
    pause_up_to(1);
    check_log(job.kill());
    hosts_.wipe(last_wiped_);
    promise_.note_wipe(last_wiped_);
  }

  void check_log(const Outcome& outcome) {
    ASSERT_THAT(outcome, testing::Not(Logs("damaged")));
    const int64_t resumed = highest_after("resumed from \\S* at step ", outcome.err);
    if (resumed == 0 && outcome.err.find("training ") == std::string::npos) return;
    ASSERT_GE(resumed, promise_.step()) << "a commit was lost: " << outcome;
    from_hosts_ += highest_after("resumed from \\S*/fast/step-", outcome.err) > 0 ? 1 : 0;
    fallbacks_ += promise_.is_fallback(resumed) ? 1 : 0;
    promise_.note_log(outcome.err, resumed);
  }

  /// The model is so large that the optimizer's files are sent as they are written.
  const Settings training_{"train.steps=1000000",
                           "train.strategy=zero2",
                           "model.hidden_size=128",
                           "model.intermediate_size=640",
                           "checkpoint.state.every.steps=" + std::to_string(kDurableEvery),
                           "checkpoint.state.keep.last=2"};
  const Launcher launcher_ = std::getenv("CAIRN_TORCHRUN") != nullptr ? Launcher::torchrun : Launcher::bare;
  std::mt19937 random_{static_cast<unsigned>(number_in("CAIRN_SEED", 0))};
  Promise promise_;
  std::chrono::steady_clock::duration save_time_{};
  int last_wiped_ = 0;
  int from_hosts_ = 0;
  int fallbacks_ = 0;
};

TEST_F(WipeTest, NoStartLosesAReportedCommitAndTheRunEndsBitIdentical) {
  if (!is_soak()) GTEST_SKIP() << "slow, so `make soak-hosts` runs it";
  const int kills = number_in("CAIRN_KILLS", 200);
  for (int done = 1; done <= kills; ++done) {
    ASSERT_NO_FATAL_FAILURE(start_kill_and_wipe()) << "at kill " << done;
    if (done % 10 != 0 && done != kills) continue;
    std::cout << done << " kills, at step " << promise_.step() << ": " << from_hosts_ << " starts from the hosts, "
              << fallbacks_ << " fallbacks after a second loss\n"
              << std::flush;
  }

  const int64_t end = last_step() + 4;
  const Command to_the_end = program() + Command{"--stop-after", std::to_string(end)};
  const Outcome outcome = HostsJob(hosts_, shuffled_seats(), launcher_, to_the_end).wait();
  ASSERT_THAT(outcome, Succeeds());
  check_log(outcome);
  ASSERT_THAT(train({"straight", kHosts, training_, end}), Succeeds());
  expect_same_as_straight(end);
  // No kill has left anything on the hosts for good.
  for (int host = 0; host < kHosts; ++host) {
    const std::filesystem::path stream = hosts_.disk(host) / names_in(hosts_.disk(host)).at(0) / "fast";
    EXPECT_THAT(names_in(stream),
                testing::ElementsAre("latest", testing::StartsWith("step-"), testing::StartsWith("step-")));
  }
}

}  // namespace
}  // namespace cairn::test
