// A state larger than staging_limit streams through it, and is still that of one step.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <latch>

#include "conformance/faulty_file_system.h"
#include "core/plain_job.h"
#include "core/thread_group.h"
#include "save/snapshot.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// About 330 KB, cut in every way that a mesh allows.
void add_mixed_tensors(PlainState& state) {
  const auto add = [&](const std::string& name, const Shape& shape, Placement placement, Dtype dtype = kFloat32) {
    placement.shape = shape;
    state.add({.model = "default", .name = name, .dtype = dtype, .shape = shape}, placement);
  };
  add("columns", {300, 70}, {.split = 1});
  add("flat", {201, 203}, {.flat = Placement::Flat{}});
  add("both", {99, 101}, {.split = 0, .flat = Placement::Flat{}}, kBfloat16);
  add("whole", {15'001}, {});
  add("empty", {0, 3}, {});
  add("scalar", {}, {});
}

/// Leaves no pattern in the tensors.
void scribble(PlainState& state) {
  for (PlainState::Tensor& tensor : state.tensors) std::ranges::fill(tensor.bytes, std::byte{0x3c});
}

class StagingTest : public testing::Test {
 protected:
  /// Saves the pattern at step 1, and changes every byte as early as the mode allows.
  std::vector<std::string> save_one_step(const Mesh& mesh, FileSystem& storage = FileSystem::local()) {
    return run_ranks(mesh.size(), [&](Group& steps, Group& commits) {
      PlainState state(mesh, steps.rank());
      add_mixed_tensors(state);
      Engine engine(config_, mesh, steps, commits, state, {storage});
      engine.resume();
      state.fill();
      engine.end_step({});
      if (stream().mode == SaveMode::overlap) engine.before_update();
      scribble(state);
      engine.end_step({});
      engine.save("");
    });
  }

  std::vector<std::string> wrong_in(const Path& checkpoint) {
    Alone group;
    PlainState state;
    add_mixed_tensors(state);
    Engine(Config{}, {}, group, group, state).load_weights(checkpoint, "");
    return state.wrong();
  }

  Stream& stream() { return config_.streams[0]; }

  TemporaryFolder folder_;
  Config config_{.dir = folder_ / "run", .streams = {stream_of("a", "ddp_full", {.steps = 1})}};
};

TEST_F(StagingTest, AnyLimitGivesTheStateOfOneStepInEveryModeAndLayout) {
  const std::vector<Mesh> meshes{{}, {.data = 2}, {.tensor = 3}, {.tensor = 2, .sharding = 2}};
  const std::vector<int64_t> limits{1, 64, 1000, 4099, 30'000, 100'001, 250'000};
  size_t run = 0;
  for (const std::string plugin : {"ddp_full", "zero_sharded", "hf_export"}) {
    for (const SaveMode mode : {SaveMode::sync, SaveMode::async, SaveMode::overlap}) {
      for (const Mesh& mesh : meshes) {
        const int64_t limit = limits[run % limits.size()];
        SCOPED_TRACE(
            fmt::format("{}, mode {}, {} ranks, limit {}", plugin, static_cast<int>(mode), mesh.size(), limit));
        config_.dir = folder_ / std::to_string(++run);
        stream() = {.id = "a", .plugin = plugin, .every = {.steps = 1}, .mode = mode, .staging_limit = limit};
        ASSERT_THAT(save_one_step(mesh), Each(""));
        EXPECT_THAT(wrong_in(config_.dir + "/a/step-1"), IsEmpty());
      }
    }
  }
}

TEST_F(StagingTest, ACastIsTheSameWhetherStagedOrReadLive) {
  stream().plugin = "hf_export";
  stream().options = {{"dtype", "fp16"}, {"compression", "none"}};
  ASSERT_THAT(save_one_step({}), Each(""));
  const std::string expected = read_file(folder_ / "run/a/step-1/model.safetensors");
  config_.dir = folder_ / "limited";
  stream().staging_limit = 50'000;
  ASSERT_THAT(save_one_step({.tensor = 2}), Each(""));
  EXPECT_TRUE(read_file(folder_ / "limited/a/step-1/model.safetensors") == expected);
}

TEST_F(StagingTest, AFailureOnOneRankFreesThoseThatWaitForItsGather) {
  stream().staging_limit = 1000;
  FaultyFileSystem disk([](std::string_view operation, const Path& path) {
    if (operation == "create" && path.filename().string().starts_with("model-00002"))
      throw Error(Error::Kind::io, "No space left on device");
  });
  EXPECT_THAT(save_one_step({.sharding = 3}, disk), Each(HasSubstr("No space left")));
  EXPECT_THAT(names_in(folder_ / "run/a"), ElementsAre());
}

TEST_F(StagingTest, AStreamThatHoldsTrainingDoesNotWaitOnAnOverlappedOne) {
  stream().mode = SaveMode::overlap;
  config_.streams.push_back({.id = "b", .plugin = "ddp_full", .every = {.steps = 1}, .staging_limit = 100});
  ASSERT_THAT(save_one_step({.data = 2}), Each(""));
  EXPECT_THAT(wrong_in(folder_ / "run/a/step-1"), IsEmpty());
  EXPECT_THAT(wrong_in(folder_ / "run/b/step-1"), IsEmpty());
}

TEST_F(StagingTest, ARankWithNothingToWriteWaitsInBeforeUpdateForOneThatStreams) {
  stream().mode = SaveMode::overlap;
  stream().staging_limit = 64;
  stream().options = {{"writers", "rank0"}};
  std::atomic<bool> begun = false;
  FaultyFileSystem disk([&](std::string_view operation, const Path& path) {
    if (operation == "create" && path.extension() == ".safetensors") begun = true;
  });
  const auto train = [&](Group& steps, Group& commits) {
    PlainState state({.data = 2}, steps.rank());
    add_mixed_tensors(state);
    Engine engine(config_, {.data = 2}, steps, commits, state, {disk});
    engine.resume();
    engine.end_step({});
    engine.before_update();
    EXPECT_TRUE(begun);
  };
  EXPECT_THAT(run_ranks(2, train), Each(""));
}

TEST_F(StagingTest, TrainingWaitsForWhatIsReadLiveButNotForWhatIsStaged) {
  // Of the job's two tensors, the slot's 1200 bytes are written last.
  stream().plugin = "zero_sharded";
  stream().every.steps = 10;
  stream().staging_limit = 1216;
  std::latch moved_on(1);
  FaultyFileSystem slow([&](std::string_view operation, const Path& path) {
    if (operation == "create" && path.filename().string().starts_with("optim")) moved_on.wait();
  });
  PlainJob job(config_, {slow});
  job.engine.resume();
  job.train_to(12);
  moved_on.count_down();
  job.engine.finish();
  job.engine.load_weights(folder_ / "run/a/step-10", "");
  EXPECT_EQ(job.weight(), 10);
}

TEST_F(StagingTest, AnOverlappedSnapshotThatStreamsIsNotCommittedWithoutBeforeUpdate) {
  stream().mode = SaveMode::overlap;
  stream().staging_limit = 100;
  PlainJob job(config_);
  job.engine.resume();
  job.train_to(1);
  EXPECT_THAT([&] { job.engine.end_step({}); }, Fails(Error::Kind::usage, "no call to before_update()"));
  EXPECT_THAT(names_in(folder_ / "run/a"), ElementsAre());
}

/// A snapshot with no stream around it.
class SnapshotTest : public testing::Test {
 protected:
  SnapshotTest() {
    add_mixed_tensors(state_);
    state_.fill();
    tensors_ = state_.capture({}).tensors;
    plan_ = make_plan(group_, {}, plugin_, {tensors_.begin(), tensors_.end()});
  }

  uint64_t staged_bytes(SaveMode mode, uint64_t limit) {
    return lay_out_staging(plan_, LiveTensors(plan_, tensors_, area_.bounce), mode, limit).size;
  }

  Alone group_;
  PlainState state_;
  PluginPath plugins_{{}};
  Plugin plugin_{plugins_.load("ddp_full")};
  std::vector<LocalTensor> tensors_;
  Plan plan_;
  StagingArea area_;
};

TEST_F(SnapshotTest, StagesAsMuchAsTheLimitAllowsAndNothingForABlockingSave) {
  for (const uint64_t limit : {1, 64, 1000, 200'000})
    EXPECT_EQ(staged_bytes(SaveMode::async, limit), limit - (limit % 64));
  EXPECT_GT(staged_bytes(SaveMode::async, 0), 300'000);
  EXPECT_EQ(staged_bytes(SaveMode::sync, 0), 0);
}

TEST_F(SnapshotTest, BytesAreNotReadLiveOnceTrainingHasGoneOn) {
  Snapshot snapshot(group_, plan_, tensors_, {SaveMode::async, 64}, area_);
  snapshot.take();
  for (size_t item = 0; item < plan_.items.size(); ++item) {
    if (plan_.items[item].bytes() > 0) snapshot.acquire(item, 0, plan_.items[item].bytes());
  }
  snapshot.finish();
  EXPECT_THAT([&] { snapshot.acquire(0, 0, 4); }, Fails(Error::Kind::failed, "twice", "staging_limit"));
}

TEST_F(SnapshotTest, NoMoreIsWrittenOfOneThatWasDropped) {
  Snapshot snapshot(group_, plan_, tensors_, {SaveMode::overlap}, area_);
  snapshot.take();
  EXPECT_NE(snapshot.acquire(0, 0, 4), nullptr);
  snapshot.drop(Error(Error::Kind::cancelled, "never validated"));
  EXPECT_THAT([&] { snapshot.acquire(0, 4, 4); }, Fails(Error::Kind::cancelled, "never validated"));
}

/// Like a tensor that is not contiguous. Counts the copies that are alive.
class CopiedMemory final : public Memory {
 public:
  CopiedMemory(size_t size, const std::shared_ptr<int>& token) : size_(size), token_(token) {}

  bool in_place() const override { return false; }
  std::shared_ptr<const std::byte> read() const override {
    return {new std::byte[size_], [token = token_.lock()](const std::byte* bytes) { delete[] bytes; }};
  }
  uint64_t version() const override { return 0; }
  std::byte* begin_write(Dtype /*dtype*/) override { return nullptr; }
  void end_write() override {}

 private:
  size_t size_;
  std::weak_ptr<int> token_;
};

TEST_F(SnapshotTest, TensorsThatMustBeCopiedToBeReadAreCopiedFewAtATime) {
  constexpr int64_t kElements = 10 << 20;
  const auto token = std::make_shared<int>();
  tensors_.clear();
  for (int i = 0; i < 10; ++i) {
    const TensorInfo info{.model = "default", .name = std::to_string(i), .shape = {kElements}};
    tensors_.push_back({{info, Rule::of({}, info, {})}, std::make_shared<CopiedMemory>(4 * kElements, token)});
  }
  plan_ = make_plan(group_, {}, plugin_, {tensors_.begin(), tensors_.end()});
  Snapshot snapshot(group_, plan_, tensors_, {SaveMode::sync}, area_);
  snapshot.take();
  for (size_t item = 0; item < plan_.items.size(); ++item) {
    snapshot.acquire(item, 0, 4);
    EXPECT_THAT(token.use_count() - 1, testing::AnyOf(1, 2));
  }
}

}  // namespace
}  // namespace cairn::test
