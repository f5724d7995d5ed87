// What load_weights() reads, and how long it waits for that.
#include <gmock/gmock.h>

#include <future>

#include "conformance/faulty_file_system.h"
#include "core/one_stream.h"
#include "core/thread_group.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using Kind = Error::Kind;

using LoadWeightsTest = OneStreamTest<10>;

TEST_F(LoadWeightsTest, LoadingWeightsReadsNoneOfTheOptimizersBytes) {
  for (const char* plugin : {"ddp_full", "zero_sharded"}) {
    fs::remove_all(config_.dir);
    stream().plugin = plugin;
    finish_at(10);
    FaultyFileSystem watchful([](std::string_view /*operation*/, const Path& path) {
      EXPECT_THAT(path.filename().string(), testing::Not(testing::StartsWith("optim")));
    });
    PlainJob job({}, {watchful});
    job.engine.load_weights(saves_, "");
    EXPECT_EQ(job.weight(), 10);
  }
}

TEST_F(LoadWeightsTest, ALoadGivesUpOnAnAttachmentThatNeverArrives) {
  finish_at(10);
  std::promise<void> of_rank_1;
  const std::future<void> rank_1_has_ended = of_rank_1.get_future();
  std::atomic<bool> struck = false;
  FaultyFileSystem stuck([&](std::string_view operation, const Path& path) {
    if (operation != "read" || path.filename() != "config.json") return;
    struck = true;
    rank_1_has_ended.wait();
  });
  const std::vector<std::string> errors = run_ranks(2, [&](Group& steps, Group& commits) {
    // Destroying a promise ends the wait for it, however the rank ends.
    const std::promise<void> held = steps.leads() ? std::promise<void>() : std::move(of_rank_1);
    const Mesh mesh{.data = 2};
    PlainState state(mesh, steps.rank());
    state.add({.model = "default", .name = "w", .shape = {300}});
    Engine engine(Config{.timeout = 5}, mesh, steps, commits, state, {stuck});
    if (steps.leads()) return engine.load_weights(saves_ / "step-10", "");
    EXPECT_THAT([&] { engine.load_weights(saves_ / "step-10", ""); }, Fails(Kind::io, "rank 0 made no progress"));
  });
  EXPECT_TRUE(struck);
  EXPECT_THAT(errors, ElementsAre(testing::HasSubstr("rank 0 made no progress"), ""));
}

}  // namespace
}  // namespace cairn::test
