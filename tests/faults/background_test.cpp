// What saves in the background must not do: race, linger, leak or fail in silence.
#include <gmock/gmock.h>
#include <malloc.h>

#include <fstream>

#include "conformance/faulty_file_system.h"
#include "core/plain_job.h"
#include "faults/story.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;

TEST(Ranks, OnlyTheFirstRenamesOrDeletesAnything) {
  const Story story = second_run({"ddp_full", 3});
  std::map<std::string_view, std::set<int>> callers;
  Mount mount(story.disk, [&](const Call& call) {
    callers[call.operation].insert(call.rank);
    return Fate::done;
  });
  Ledger ledger;
  require_success(story.act(mount, ledger));
  EXPECT_THAT(callers["write"], ElementsAre(0, 1, 2));
  EXPECT_THAT(callers["rename"], ElementsAre(0));
  EXPECT_THAT(callers["remove"], ElementsAre(0));
}

class BackgroundTest : public testing::Test {
 protected:
  TemporaryFolder folder_;
  Path saves_ = folder_ / "run/a";
  Config config_{.dir = folder_ / "run", .streams = {stream_of("a", "zero_sharded", {.episodes = 1})}};
};

TEST_F(BackgroundTest, AFailureIsRaisedByAStepThatSavesNothing) {
  FaultyFileSystem full([](std::string_view operation, const Path& path) {
    if (operation == "write" && path.extension() == ".safetensors") throw Error(Error::Kind::io, "No space left");
  });
  PlainJob job(config_, {full});
  job.engine.resume();
  job.engine.end_step({.ends_episode = true});
  const auto train_for_a_minute = [&] {
    for (const double start = steady_seconds(); steady_seconds() - start < 60; std::this_thread::yield()) {
      job.engine.end_step({});
    }
  };
  EXPECT_THAT(train_for_a_minute, Fails(Error::Kind::io, "could not save step 1", "No space left"));
}

TEST_F(BackgroundTest, LeavingWithoutFinishWaitsForTheSaveInFlight) {
  std::atomic<bool> leaving = false;
  FaultyFileSystem slow([&](std::string_view operation, const Path& path) {
    if (operation == "create" && path.extension() == ".safetensors") leaving.wait(false);
  });
  {
    PlainJob job(config_, {slow});
    job.engine.resume();
    job.engine.end_step({.ends_episode = true});
    EXPECT_THAT(checkpoints_in(saves_), ElementsAre());
    leaving = true;
    leaving.notify_all();
  }
  EXPECT_THAT(checkpoints_in(saves_), ElementsAre("step-1"));
}

struct Footprint {
  int64_t heap_bytes = 0;
  int64_t resident_bytes = 0;
  size_t open_files = names_in("/proc/self/fd").size();

  Footprint() {
    const struct mallinfo2 heap = mallinfo2();
    heap_bytes = static_cast<int64_t>(heap.uordblks + heap.hblkhd);
    std::ifstream("/proc/self/statm") >> resident_bytes >> resident_bytes;
    resident_bytes *= sysconf(_SC_PAGESIZE);
  }
};

TEST_F(BackgroundTest, MemoryAndOpenFilesStayFlatOverAHundredSaves) {
#ifdef CAIRN_SANITIZED
  GTEST_SKIP() << "a sanitizer holds on to memory that has been freed";
#endif
  constexpr int64_t kStateBytes = 2 << 20;
  config_.streams[0].keep.last = 1;
  PlainJob job(config_);
  job.state.add({.model = "default", .name = "large", .shape = {kStateBytes / 4}});
  job.engine.resume();
  const auto after_saves = [&](int count) {
    job.train_to(job.engine.progress().step + count, [](int64_t /*step*/) { return Step{.ends_episode = true}; });
    job.engine.save("");
    return Footprint();
  };
  const Footprint warm = after_saves(20);
  const Footprint later = after_saves(100);
  // Pools may still grow by a few buffers. One snapshot kept for each save would be 100 times the state.
  EXPECT_LT(later.resident_bytes - warm.resident_bytes, 25 * kStateBytes);
  EXPECT_LT(later.heap_bytes - warm.heap_bytes, 100 * 2000);
  EXPECT_EQ(later.open_files, warm.open_files);
}

}  // namespace
}  // namespace cairn::test
