// Nothing torn is committed, and nothing damaged is loaded.
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <latch>

#include "conformance/faulty_storage.h"
#include "core/plain_state.h"
#include "core/thread_group.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using Kind = Error::Kind;

class SafetyTest : public testing::Test {
 protected:
  void train_to(int64_t step) {
    PlainJob job(config_);
    job.engine.resume();
    job.train_to(step);
    job.engine.finish();
  }

  /// Checks that the state is that step's, too.
  int64_t resumed_step() {
    PlainJob job(config_);
    const int64_t step = job.engine.resume().step;
    EXPECT_EQ(job.weight(), step);
    return step;
  }

  Stream& stream() { return config_.streams[0]; }

  TemporaryFolder folder_;
  Path saves_ = folder_ / "run/a";
  Config config_{.dir = folder_ / "run", .streams = {stream_of("a", "zero_sharded", {.steps = 10})}};
};

TEST_F(SafetyTest, ABackgroundSaveWritesTheBytesOfABlockingOneHoweverSlowTheDisk) {
  stream().mode = SaveMode::sync;
  train_to(10);
  const std::string expected = read_file(file_with(saves_ / "step-10", "model-"));
  for (const SaveMode mode : {SaveMode::async, SaveMode::overlap}) {
    fs::remove_all(config_.dir);
    stream().mode = mode;
    std::latch moved_on(1);
    FaultyStorage slow([&](std::string_view operation, const Path& path) {
      if (operation == "create" && path.extension() == ".safetensors") moved_on.wait();
    });
    PlainJob job(config_, {slow});
    job.engine.resume();
    job.train_to(15);
    EXPECT_THAT(checkpoints_in(saves_), ElementsAre());
    moved_on.count_down();
    job.engine.finish();
    EXPECT_EQ(read_file(file_with(saves_ / "step-10", "model-")), expected);
  }
}

TEST_F(SafetyTest, AnUpdateAheadOfBeforeUpdateIsCaught) {
  stream().mode = SaveMode::overlap;
  PlainJob job(config_);
  job.engine.resume();
  job.train_to(10);
  job.update();
  job.engine.before_update();
  EXPECT_THAT([&] { job.engine.end_step({}); }, Fails(Kind::usage, "default/w changed before before_update()"));
  EXPECT_THAT(names_in(saves_), ElementsAre());
}

TEST_F(SafetyTest, ADestructorCommitsNoUnvalidatedSnapshotButFinishSavesAfresh) {
  stream().mode = SaveMode::overlap;
  {
    PlainJob job(config_);
    job.engine.resume();
    job.train_to(20);
  }
  EXPECT_THAT(names_in(saves_), ElementsAre("latest", "step-10"));
  train_to(20);
  EXPECT_EQ(resumed_step(), 20);
}

TEST_F(SafetyTest, ABlockingStreamDoesNotWaitOnAnOverlappedOne) {
  stream().mode = SaveMode::overlap;
  config_.streams.push_back(stream_of("b", "ddp_full", {.steps = 10}));
  config_.streams[1].mode = SaveMode::sync;
  PlainJob job(config_);
  job.engine.resume();
  job.train_to(10);
  EXPECT_THAT(checkpoints_in(folder_ / "run/b"), ElementsAre("step-10"));
}

TEST_F(SafetyTest, ABackgroundFailureIsRaisedAndCostsNothingOld) {
  stream().keep.last = 1;
  train_to(10);
  std::atomic<bool> full = false;
  FaultyStorage disk([&](std::string_view operation, const Path& /*path*/) {
    if (full && operation == "write") throw Error(Kind::io, "No space left on device");
  });
  PlainJob job(config_, {disk});
  job.engine.resume();
  full = true;
  EXPECT_THAT([&] { job.train_to(30); }, Fails(Kind::io, "a could not save step 20", "No space left"));
  EXPECT_THAT(names_in(saves_), ElementsAre("latest", "step-10"));
  full = false;
  job.engine.finish();
  EXPECT_THAT(checkpoints_in(saves_), ElementsAre("step-" + std::to_string(job.engine.progress().step)));
}

TEST_F(SafetyTest, AFailingExportDoesNotCostTheLastCheckpoint) {
  config_.streams.insert(config_.streams.begin(), stream_of("export", "hf_export", {.steps = 3}));
  FaultyStorage disk([](std::string_view operation, const Path& path) {
    if (operation == "write" && path.extension() == ".zst") throw Error(Kind::io, "No space left on device");
  });
  PlainJob job(config_, {disk});
  job.engine.resume();
  job.train_to(2);
  EXPECT_THAT([&] { job.engine.finish(); }, Fails(Kind::io, "export could not save"));
  EXPECT_THAT([&] { job.engine.end_step({.stop = true}); }, Fails(Kind::io, "export could not save"));
  EXPECT_THAT(checkpoints_in(saves_), ElementsAre("step-2", "step-3"));
}

TEST_F(SafetyTest, LoadingWeightsDoesNotDropAnOverlappedSave) {
  stream().mode = SaveMode::overlap;
  train_to(5);
  {
    PlainJob job(config_);
    job.engine.resume();
    job.train_to(10);
    job.engine.load_weights(saves_ / "step-5", "");
  }
  EXPECT_EQ(resumed_step(), 10);
}

TEST_F(SafetyTest, ARunWhoseCheckpointsAreAllDamagedNeverStartsOverByItself) {
  for (const char* victim : {"model-", "cairn.json"}) {
    fs::remove_all(config_.dir);
    train_to(10);
    flip_byte(file_with(saves_ / "step-10", victim), 20);
    for (int start = 0; start < 2; ++start) {
      EXPECT_THAT([&] { resumed_step(); }, Fails(Kind::damaged, "will not start over", "step-10.damaged"));
    }
    Config afresh = config_;
    afresh.resume.from = "none";
    afresh.overwrite = true;
    PlainJob(afresh).engine.resume();
    EXPECT_EQ(resumed_step(), 0);
  }
}

TEST_F(SafetyTest, APartialFallbackKeepsNothingOfTheDamagedCheckpoint) {
  train_to(10);
  config_.resume.partial = true;
  const TensorInfo added{.model = "default", .name = "added", .shape = {1}};
  {
    PlainJob job(config_);
    job.state.add(added);
    job.engine.resume();
    job.train_to(20);
  }
  flip_byte(file_with(saves_ / "step-20", "optim-"), 4100);
  const auto resume = [&] {
    PlainJob job(config_);
    job.state.add(added);
    return job.engine.resume().step;
  };
  EXPECT_THAT(resume, Fails(Kind::failed, "step-10 fits only in part", "Start the run again"));
  EXPECT_EQ(resume(), 10);
}

TEST_F(SafetyTest, AStepThatFailsBeforeItIsCountedIsNotSavedAsTheOneBefore) {
  config_.streams.push_back({.id = "deltas", .plugin = "hf_export", .options = {{"delta", "base_model"}}});
  PlainJob job(config_);
  job.engine.resume();
  job.update();
  EXPECT_THAT([&] { job.engine.end_step({}); }, Fails(Kind::usage, "a delta needs a base"));
  EXPECT_THAT([&] { job.engine.finish(); }, Fails(Kind::usage, "ahead of the step count"));
  EXPECT_THAT(names_in(saves_), ElementsAre());
}

TEST_F(SafetyTest, ALoadGivesUpOnAnAttachmentThatNeverArrives) {
  train_to(10);
  std::promise<void> of_rank_1;
  const std::future<void> rank_1_has_ended = of_rank_1.get_future();
  std::atomic<bool> struck = false;
  FaultyStorage stuck([&](std::string_view operation, const Path& path) {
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

TEST_F(SafetyTest, ANamedCheckpointNeverFallsBack) {
  train_to(20);
  const Path victim = file_with(saves_ / "step-20", "model-");
  flip_byte(victim, 4100);
  config_.resume.from = saves_ / "step-20";
  EXPECT_THAT([&] { resumed_step(); }, Fails(Kind::damaged, victim.string()));
  flip_byte(saves_ / "step-20/cairn.json", 50);
  config_.resume.from = saves_;
  EXPECT_THAT([&] { resumed_step(); }, Fails(Kind::damaged, "step-20/cairn.json"));
  EXPECT_THAT(checkpoints_in(saves_), ElementsAre("step-10", "step-20"));
}

TEST_F(SafetyTest, AReadErrorOrAMismatchSetsNothingAside) {
  train_to(20);
  FaultyStorage flaky([](std::string_view operation, const Path& path) {
    if (operation == "read" && path.extension() == ".safetensors") throw Error(Kind::io, "Input/output error");
  });
  EXPECT_THAT([&] { PlainJob(config_, {flaky}).engine.resume(); }, Fails(Kind::io, "Input/output error"));
  {
    PlainJob job(config_);
    job.state.add({.model = "default", .name = "new", .shape = {1}});
    EXPECT_THAT([&] { job.engine.resume(); }, Fails(Kind::mismatch, "default/new is missing"));
  }
  EXPECT_EQ(resumed_step(), 20);
}

TEST_F(SafetyTest, EveryByteOfAManifestIsChecked) {
  train_to(10);
  const Path checkpoint = saves_ / "step-10";
  for (size_t offset = 0; offset < fs::file_size(checkpoint / "cairn.json"); ++offset) {
    flip_byte(checkpoint / "cairn.json", offset);
    ASSERT_THAT([&] { read_summary(Storage::local(), checkpoint); }, Fails(Kind::damaged, "cairn.json")) << offset;
    flip_byte(checkpoint / "cairn.json", offset);
  }
}

TEST_F(SafetyTest, LoadingWeightsReadsNoneOfTheOptimizersBytes) {
  for (const char* plugin : {"ddp_full", "zero_sharded"}) {
    fs::remove_all(config_.dir);
    stream().plugin = plugin;
    train_to(10);
    FaultyStorage watchful([](std::string_view /*operation*/, const Path& path) {
      EXPECT_THAT(path.filename().string(), testing::Not(testing::StartsWith("optim")));
    });
    PlainJob job({}, {watchful});
    job.engine.load_weights(saves_, "");
    EXPECT_EQ(job.weight(), 10);
  }
}

TEST_F(SafetyTest, FilesGetThePermissionsThatTheUmaskAllows) {
  const mode_t before = umask(002);
  train_to(10);
  umask(before);
  for (const auto& entry : fs::recursive_directory_iterator(config_.dir)) {
    EXPECT_EQ(static_cast<int>(entry.status().permissions()) & 0777, entry.is_directory() ? 0775 : 0664) << entry;
  }
}

}  // namespace
}  // namespace cairn::test
