// One rank dies, stops, hangs or fails. Every other ends by itself, and says which one it was.
#include <csignal>

#include "cluster/soak.h"
#include "end_to_end/fixture.h"
#include "end_to_end/job.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::Not;

struct Moment {
  std::string name;
  std::string call;  ///< and the path that it is made on, for mishap.c
};

// Only rank 0 writes metrics and commits.
const Moment kStep{"Step", "write metrics.jsonl"};
const Moment kSave{"Save", "fsync .safetensors"};
const Moment kCommit{"Commit", "rename step-"};
const Moment kLoad{"Load", "pread .safetensors"};

/// What mishap.c logs. Without it, any other stall would pass for the one that was meant.
const std::string kStruck = "mishap: struck";

struct Mishap {
  int rank = 0;
  std::string what;
  Moment moment;

  Command prefix() const {
    return {"env", "LD_PRELOAD=" CAIRN_MISHAP, "MISHAP=" + std::to_string(rank) + " " + what + " " + moment.call};
  }

  /// Where nobody has to wait it out, a timeout that no test outlasts shows that nobody did. The other also bounds
  /// the rendezvous, so it leaves room for ranks that load LibTorch at different speeds on a busy machine.
  std::string timeout() const { return what == "stops" || what == "hangs" ? "run.timeout=25" : "run.timeout=1000"; }

  /// What the other ranks must say.
  std::string blame() const {
    const std::string who = "error: (.* step [0-9]+: )?rank " + std::to_string(rank);
    if (what == "dies" || what == "stops") return who + "( \\(on .*\\))? has died, is stopped";
    if (what == "hangs") return who + "( made no progress| \\(on .*\\) is running, but)";
    if (moment.name == kCommit.name) return "cannot rename .*: Input/output error";
    return who + "(:| \\(on .*\\) has failed:) .*Input/output error";
  }
};

std::ostream& operator<<(std::ostream& stream, const Mishap& mishap) {
  return stream << "rank_" << mishap.rank << "_" << mishap.what << "_in_" << mishap.moment.name;
}

std::vector<Mishap> mishaps() {
  if (!is_soak()) {
    return {{2, "dies", kSave},  {0, "dies", kCommit}, {0, "stops", kStep},
            {2, "hangs", kLoad}, {0, "hangs", kStep},  {0, "fails", kStep}};
  }
  std::vector<Mishap> all;
  for (const char* what : {"dies", "stops", "hangs", "fails"}) {
    for (const Moment& moment : {kStep, kSave, kCommit, kLoad}) all.push_back({0, what, moment});
    for (const Moment& moment : {kSave, kLoad}) all.push_back({2, what, moment});
  }
  return all;
}

using LostRankTest = TrainingTest;

class MishapTest : public LostRankTest, public testing::WithParamInterface<Mishap> {};

TEST_P(MishapTest, EndsEveryOtherRankWithNoLauncherToHelp) {
  constexpr int kRanks = 3;
  const Mishap& mishap = GetParam();
  if (mishap.moment.name == kLoad.name) {
    ASSERT_THAT(train({.stop_after = 4}), Succeeds());
  }
  const Training training{.settings = {"train.strategy=zero1", mishap.timeout()}};
  Job job(kRanks, mishap.prefix() + training.command(), folder_.path());
  job.rank(mishap.rank).await_log(kStruck);
  for (int rank = 0; rank < kRanks; ++rank) {
    if (rank == mishap.rank) continue;
    const Outcome outcome = job.rank(rank).wait();
    EXPECT_THAT(outcome, AllOf(ExitsWith(1), Not(Logs("frame #"))));
    EXPECT_THAT(outcome.err, ContainsRegex(mishap.blame()));
  }
  if (mishap.what == "stops") return;
  EXPECT_THAT(job.rank(mishap.rank).wait(), ExitsWith(mishap.what == "dies" ? 128 + SIGKILL : 1));
}

INSTANTIATE_TEST_SUITE_P(Each, MishapTest, testing::ValuesIn(mishaps()), testing::PrintToStringParamName());

TEST_F(LostRankTest, AProcessAloneEndsWhenItsStorageNeverAnswers) {
  const Command hung = Mishap{0, "hangs", kSave}.prefix() + Command{"RANK=0"};
  EXPECT_THAT(run(hung + Training{.settings = {"run.timeout=5"}}.command(), folder_.path()),
              AllOf(ExitsWith(1), Logs(kStruck), Logs("made no progress for 5 s")));
}

TEST_F(LostRankTest, TheLauncherEndsAStoppedRankThatTheOthersName) {
  const Mishap mishap{1, "stops", kSave};
  const Outcome outcome =
      run(mishap.prefix() + Training{.ranks = 2, .settings = {mishap.timeout()}}.command(), folder_.path());
  EXPECT_THAT(outcome, AllOf(ExitsWith(1), Logs(kStruck), Logs("rank 1 has not ended"), Not(Logs("error: rank 0"))));
  EXPECT_THAT(outcome.err, ContainsRegex(mishap.blame()));
}

TEST_F(LostRankTest, TheLauncherBlamesNoRankForAnothersFailure) {
  const Mishap mishap{1, "fails", kSave};
  const Outcome outcome = run(mishap.prefix() + Training{.ranks = 2}.command(), folder_.path());
  EXPECT_THAT(outcome, AllOf(ExitsWith(1), Not(Logs("rank 0"))));
  EXPECT_THAT(outcome.err, ContainsRegex(mishap.blame()));
}

TEST_F(LostRankTest, ARankThatHangsEndsItselfThoughItIsAnotherThatWasLost) {
  const Mishap mishap{0, "hangs", kStep};
  Job job(3, mishap.prefix() + Training{.settings = {mishap.timeout()}}.command(), folder_.path());
  job.rank(0).await_log(kStruck);
  kill(job.rank(1).pid(), SIGKILL);
  EXPECT_THAT(job.rank(0).wait(), AllOf(ExitsWith(1), Logs("still held up")));
}

TEST_F(LostRankTest, ARankThatNeverStartsIsNamed) {
  const Command all_but_one{"sh", "-c", "test $RANK = 1 || exec \"$@\"", "sh"};
  Job job(2, all_but_one + Training{.settings = {"run.timeout=3"}}.command(), folder_.path());
  EXPECT_THAT(job.rank(0).wait(), AllOf(ExitsWith(1), Logs("rank 1 (not seen yet)")));
}

TEST_F(LostRankTest, AProgramWithItsOwnLoopAndCollectivesIsToldWhichRankWasLost) {
  Job job(3, {CAIRN_ACTOR_CRITIC, CAIRN_SOURCE_DIR "/host/examples/actor_critic/run.toml", "1000000"}, folder_.path());
  job.rank(0).await_log("saved ");
  kill(job.rank(1).pid(), SIGKILL);
  for (const int rank : {0, 2}) EXPECT_THAT(job.rank(rank).wait().err, ContainsRegex("rank 1 \\(on .*\\) has died"));
}

}  // namespace
}  // namespace cairn::test
