// Ranks act as one, whatever happens to one of them.
#include <gmock/gmock.h>

#include <latch>
#include <torch/csrc/distributed/c10d/HashStore.hpp>

#include "cairn/rank_watch.h"
#include "conformance/faulty_file_system.h"
#include "core/plain_state.h"
#include "distributed/gloo_group.h"
#include "group/all_ranks.h"
#include "support/errors.h"
#include "thread_ranks.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
using Kind = Error::Kind;

class AgreementTest : public testing::Test {
 protected:
  /// Two ranks with a sharded weight. Rank 1 gets the given services.
  void on_ranks(const EngineServices& second, const std::function<void(int, Engine&)>& body) {
    const Mesh mesh{.sharding = 2};
    std::vector<RankGroups>& groups = groups_of(2);
    on_threads(2, [&](int rank) {
      PlainState state(mesh, rank);
      state.add({.model = "net", .name = "w", .shape = {10}}, {.shape = Shape{10}, .flat = Placement::Flat{}});
      Engine engine(config_, mesh, *groups[rank].steps, *groups[rank].commits, state,
                    rank == 1 ? second : EngineServices{.clock = [this] { return now_.load(); }});
      body(rank, engine);
    });
  }

  TemporaryFolder folder_;
  Path saves_ = folder_ / "run/a";
  Config config_{.dir = folder_ / "run", .streams = {stream_of("a", "zero_sharded")}};
  std::atomic<double> now_ = 0;  // rank 0's
};

TEST_F(AgreementTest, RankZerosClockAndEpisodesDecide) {
  config_.streams[0].every = {.episodes = 1, .seconds = 30};
  double racing = 0;
  on_ranks({.clock = [&] { return racing += 1000; }}, [&](int rank, Engine& engine) {
    engine.resume();
    for (int step = 1; step <= 7; ++step) {
      if (rank == 0) now_ += 10;
      engine.end_step({.ends_episode = rank == 1 || step == 4});
    }
    EXPECT_EQ(engine.progress().episode, 1);
  });
  EXPECT_THAT(checkpoints_in(saves_), ElementsAre("step-3", "step-4", "step-6"));
}

TEST_F(AgreementTest, AnyRankCanStopTheRun) {
  on_ranks({}, [&](int rank, Engine& engine) {
    engine.resume();
    EXPECT_FALSE(engine.end_step({}).stop);
    EXPECT_TRUE(engine.end_step({.stop = rank == 1}).stop);
    EXPECT_THAT(checkpoints_in(saves_), ElementsAre("step-2"));
  });
}

TEST_F(AgreementTest, OneRanksFailureIsEveryRanksAndNamesIt) {
  FaultyFileSystem full([](std::string_view operation, const Path& /*path*/) {
    if (operation == "write") throw Error(Kind::io, "No space left on device");
  });
  on_ranks({full}, [&](int /*rank*/, Engine& engine) {
    engine.resume();
    EXPECT_THAT([&] { engine.finish(); }, Fails(Kind::io, "rank 1: No space left"));
  });
  EXPECT_THAT(names_in(saves_), ElementsAre());
}

TEST_F(AgreementTest, OneRankThatForgetsBeforeUpdateFailsAll) {
  config_.streams[0].every.steps = 1;
  config_.streams[0].mode = SaveMode::overlap;
  on_ranks({}, [&](int rank, Engine& engine) {
    engine.resume();
    engine.end_step({});
    if (rank == 0) engine.before_update();
    EXPECT_THAT([&] { engine.end_step({}); }, Fails(Kind::usage, "rank 1", "before_update()"));
  });
  EXPECT_THAT(names_in(saves_), ElementsAre());
}

TEST_F(AgreementTest, ARankThatUnwindsDoesNotWaitForAnothersOverlappedSnapshot) {
  config_.streams[0].every.steps = 1;
  config_.streams[0].mode = SaveMode::overlap;
  std::latch gone(1);
  std::vector<RankGroups>& groups = groups_of(2);
  on_threads(2, [&](int rank) {
    {
      PlainState state;
      Engine engine(config_, {.data = 2}, *groups[rank].steps, *groups[rank].commits, state);
      engine.resume();
      engine.end_step({});
      // As if in a gradient all-reduce, which ends only when the other rank does.
      if (rank == 0) gone.wait();
    }
    if (rank == 1) gone.count_down();
  });
  EXPECT_THAT(names_in(saves_), ElementsAre());
}

TEST_F(AgreementTest, RanksInDifferentCallsGetAnErrorAndNotAHang) {
  on_ranks({}, [&](int rank, Engine& engine) {
    engine.resume();
    EXPECT_THAT([&] { rank == 0 ? engine.save("") : void(engine.end_step({})); },
                Fails(Kind::usage, "different calls"));
  });
}

TEST_F(AgreementTest, DamageToOneRanksPartMakesAllFallBack) {
  config_.streams[0].every.steps = 1;
  on_ranks({}, [](int /*rank*/, Engine& engine) {
    engine.resume();
    engine.end_step({});
    engine.end_step({});
  });
  flip_byte(file_with(saves_ / "step-2", "rank1"), 4097);
  on_ranks({}, [](int /*rank*/, Engine& engine) { EXPECT_EQ(engine.resume().step, 1); });
}

TEST_F(AgreementTest, RanksThatSeeDifferentDisksAreToldAtStartup) {
  std::vector<RankGroups>& groups = groups_of(2);
  on_threads(2, [&](int rank) {
    Config config = config_;
    config.dir += std::to_string(rank);
    PlainState state;
    EXPECT_THAT(
        [&] { Engine(config, {.data = 2}, *groups[rank].steps, *groups[rank].commits, state, {.patience = 0}); },
        Fails(Kind::usage, "rank 1 does not see the same"));
  });
}

TEST_F(AgreementTest, AnOperationThatFailsAtOnceIsNotBlamedOnARankThatIsBehind) {
  const auto store = c10::make_intrusive<c10d::HashStore>();
  const RankWatch first({.store = store, .rank = 0, .world_size = 2});
  const RankWatch second({.store = store, .rank = 1, .world_size = 2});
  EXPECT_THAT([&] { first.run([] { throw std::runtime_error("out of memory"); }); },
              Fails(Kind::failed, "rank 0 (on ", "has failed in a collective: out of memory"));
}

TEST_F(AgreementTest, TheTimeoutMeasuresLackOfProgressAndNamesTheStuckRank) {
  constexpr double kTimeout = 1;
  std::vector<RankGroups>& groups = groups_of(2);
  std::latch given_up(1);
  on_threads(2, [&](int rank) {
    const auto wait_on_rank_one = [&](const std::function<void()>& work) {
      run_on_all_ranks(*groups[rank].commits, kTimeout, [&](const Cancelled& /*cancelled*/) {
        if (rank == 1) work();
      });
    };
    EXPECT_NO_THROW(wait_on_rank_one([&] {
      for (const double start = steady_seconds(); steady_seconds() - start < 2 * kTimeout;)
        exists(FileSystem::local(), saves_);
    }));
    EXPECT_THAT([&] { wait_on_rank_one([&] { given_up.wait(); }); }, Fails(Kind::io, "rank 1 made no progress"));
    if (rank == 0) given_up.count_down();
  });
}

TEST(AHungRank, IsNamedAlthoughItHasMadeMoreTransfersThanTheOthers) {
  const auto store = c10::make_intrusive<c10d::HashStore>();
  std::latch given_up(2);
  on_threads(3, [&](int rank) {
    const auto group = connect_group({.store = store, .rank = rank, .world_size = 3, .loopback = true}, "group", 5);
    gather(*group, "text");
    if (rank == 0) return given_up.wait();
    // One waits in a transfer, and the other in a sum.
    std::byte byte{};
    EXPECT_THAT([&] { rank == 1 ? group->exchange({}, {{{0, {&byte, 1}}}}) : void(any_rank(*group, true)); },
                testing::ThrowsMessage<Error>(testing::ContainsRegex("^rank 0 [(][^)]*[)] is running, but")));
    given_up.count_down();
  });
}

}  // namespace
}  // namespace cairn::test
