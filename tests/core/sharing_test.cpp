// A file that has not changed is shared with an earlier checkpoint, and never with the one that is its fallback.
#include "policy/sharing.h"

#include <gmock/gmock.h>

#include <cmath>
#include <cstring>

#include "base/fail.h"
#include "base/log.h"
#include "conformance/faulty_file_system.h"
#include "core/plain_state.h"
#include "core/thread_group.h"
#include "manifest/verify.h"
#include "store/file_system.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

constexpr int64_t kFloatsInABlock = kBlockSize / sizeof(float);

/// Trains the model "default", and leaves the model "reference" as it is.
class JobWithReference {
 public:
  JobWithReference(const Config& config, int64_t elements, Store& store, Group* steps = nullptr,
                   Group* commits = nullptr)
      : steps_(steps != nullptr ? *steps : alone_),
        mesh_{.sharding = steps_.size()},
        state_(mesh_, steps_.rank()),
        engine(config, mesh_, steps_, commits != nullptr ? *commits : alone_, state_, {store}) {
    state_.add({.model = "default", .name = "w", .shape = {300}});
    for (int rank = 0; rank < steps_.size(); ++rank) {
      std::vector<std::byte>& bytes =
          state_.add({.model = "reference", .name = "w" + std::to_string(rank), .shape = {elements}}).bytes;
      // Noise, so that it stays large when it is compressed. No float has all bits of its exponent set.
      auto* const words = reinterpret_cast<uint32_t*>(bytes.data());
      uint64_t noise = 1;
      for (int64_t i = 0; i < elements; ++i) words[i] = (noise = (noise * 6364136223846793005) + 1) >> 34;
    }
    start = engine.resume();
  }

  /// Each save is committed by the time that it returns, unless it overlaps the next step.
  void train_to(int64_t step, const std::function<double(int64_t)>& loss = {}) {
    for (int64_t next = engine.progress().step + 1; next <= step; ++next) {
      engine.before_update();
      set(state_.tensors[0], 0, static_cast<float>(next));
      engine.end_step({.metrics = {{"loss", loss ? loss(next) : 1.0}}});
    }
  }

  void change_reference(int64_t element, float value) { set(state_.tensors[1], element, value); }
  const std::vector<std::byte>& reference() const { return state_.tensors[1].bytes; }

 private:
  static void set(PlainState::Tensor& tensor, int64_t element, float value) {
    std::memcpy(&tensor.bytes.at(element * sizeof value), &value, sizeof value);
  }

  Alone alone_;
  Group& steps_;
  Mesh mesh_;
  PlainState state_;

 public:
  Engine engine;
  Start start;
};

class SharingTest : public testing::Test {
 protected:
  using Copies = std::vector<int>;

  SharingTest() {
    stream().mode = SaveMode::sync;
    log::set_sink([this](log::Level level, const std::string& line) {
      const std::scoped_lock lock(mutex_);
      if (level == log::Level::warning) warnings_.push_back(line);
    });
  }
  ~SharingTest() override { log::set_sink({}); }

  Stream& stream() { return config_.streams[0]; }
  JobWithReference start_job() { return {config_, elements_, disk_}; }
  /// More than a chunk, so that not all of the file is still in memory at its end.
  void use_a_long_file() { elements_ = 11 * kFloatsInABlock; }

  Path checkpoint(int64_t step) const { return run_ / "saves" / ("step-" + std::to_string(step)); }
  Path file_of(int64_t step) const { return file_with(checkpoint(step) / "reference", "00001-of"); }
  static uint64_t inode_of(const Path& file) { return Store::local().status(file, Store::Links::keep).inode; }

  /// For each step from 1 on, the first step that has the same copy of the file.
  Copies copies_up_to(int last) const {
    std::map<uint64_t, int> first_with_inode;
    Copies copies;
    for (int step = 1; step <= last; ++step) {
      copies.push_back(first_with_inode.try_emplace(inode_of(file_of(step)), step).first->second);
    }
    return copies;
  }

  static bool is_sound(const Path& checkpoint) {
    return find_damage(Store::local(), checkpoint, read_manifest(Store::local(), checkpoint)).empty();
  }

  /// As a failing disk does it, with no change to the file's times.
  static void rot(const Path& file, size_t offset) {
    const auto time = last_write_time(file);
    flip_byte(file, offset);
    last_write_time(file, time);
  }

  void expect_to_resume(int64_t step, const std::vector<std::byte>& reference) {
    const JobWithReference job = start_job();
    EXPECT_EQ(job.start.step, step);
    EXPECT_TRUE(job.reference() == reference);
  }

  /// The calls of this kind on the reference's weights, since this was last asked.
  int take_count(const std::string& operation) {
    const std::scoped_lock lock(mutex_);
    return std::exchange(counts_[operation], 0);
  }

  TemporaryFolder folder_;
  Path run_ = folder_ / "run";
  Config config_{.dir = run_, .streams = {stream_of("saves", "ddp_full", {.steps = 1})}};
  int64_t elements_ = kFloatsInABlock + 1000;
  std::mutex mutex_;
  std::vector<std::string> warnings_;
  std::map<std::string, int> counts_;
  std::function<void()> before_share_ = [] {};
  FaultyFileSystem disk_{[this](std::string_view operation, const Path& path) {
    if (path.parent_path().filename() != "reference" || path.extension() == ".json") return;
    if (operation == "share") before_share_();
    const std::scoped_lock lock(mutex_);
    ++counts_[std::string(operation)];
  }};
};

TEST_F(SharingTest, EverySecondCheckpointHasTheSameCopyAndNothingOfItIsWritten) {
  use_a_long_file();
  JobWithReference job = start_job();
  job.train_to(2);
  EXPECT_EQ(take_count("create"), 2);
  take_count("write");
  job.train_to(6);
  EXPECT_EQ(take_count("create") + take_count("write"), 0);
  EXPECT_EQ(copies_up_to(6), (Copies{1, 2, 1, 2, 1, 2}));
  EXPECT_TRUE(is_sound(checkpoint(6)));
}

TEST_F(SharingTest, ItWorksForEveryPluginAndMode) {
  for (const Stream& variant :
       std::vector<Stream>{{.plugin = "ddp_full", .mode = SaveMode::async},
                           {.plugin = "ddp_full", .mode = SaveMode::async, .staging_limit = 4096},
                           {.plugin = "zero_sharded", .mode = SaveMode::overlap},
                           {.plugin = "hf_export", .mode = SaveMode::async, .options = {{"compression", "zstd"}}},
                           {.plugin = "hf_export", .mode = SaveMode::sync, .options = {{"compression", "planes"}}}}) {
    SCOPED_TRACE(variant.plugin);
    remove_all(run_);
    stream() = variant;
    stream().id = "saves";
    stream().every.steps = 1;
    JobWithReference job(config_, 2 * kFloatsInABlock, disk_);
    job.train_to(3);
    job.engine.finish();
    const Path file = file_with(checkpoint(3) / "reference", ".safetensors");
    EXPECT_TRUE(equivalent(file, checkpoint(1) / file.lexically_relative(checkpoint(3))));
    EXPECT_EQ(hard_link_count(file), 2);
    EXPECT_TRUE(is_sound(checkpoint(3)));
  }
}

TEST_F(SharingTest, EachRankSharesItsOwnFiles) {
  stream().mode = SaveMode::async;
  const auto train = [&](Group& steps, Group& commits) {
    JobWithReference job(config_, elements_, disk_, &steps, &commits);
    job.train_to(4);
    job.engine.finish();
  };
  ASSERT_THAT(run_ranks(3, train), testing::Each(""));
  std::set<int> ranks_that_share;
  for (const FileRecord& file : read_manifest(Store::local(), checkpoint(4)).files) {
    EXPECT_FALSE(equivalent(checkpoint(4) / file.name, checkpoint(3) / file.name));
    if (equivalent(checkpoint(4) / file.name, checkpoint(2) / file.name)) ranks_that_share.insert(file.rank);
  }
  EXPECT_THAT(ranks_that_share, testing::ElementsAre(0, 1, 2));
  EXPECT_TRUE(is_sound(checkpoint(4)));
}

TEST_F(SharingTest, NothingIsSharedIfItIsTurnedOff) {
  stream().share = false;
  start_job().train_to(3);
  EXPECT_EQ(copies_up_to(3), (Copies{1, 2, 3}));
}

TEST_F(SharingTest, ASmallFileIsWrittenAfresh) {
  elements_ = kFloatsInABlock / 2;
  start_job().train_to(3);
  EXPECT_EQ(copies_up_to(3), (Copies{1, 2, 3}));
}

TEST_F(SharingTest, AStreamThatKeepsOneSharesWithThatUntilACopyHasBeenShared32Times) {
  stream().keep.last = 1;
  JobWithReference job = start_job();
  job.train_to(1 + kMostShares);
  EXPECT_EQ(take_count("create"), 1);
  job.train_to(2 + kMostShares);
  EXPECT_EQ(take_count("create"), 1);
  job.train_to(3 + kMostShares);
  EXPECT_EQ(take_count("create"), 0);
}

TEST_F(SharingTest, WhateverIsKeptNeighboursNeverHaveTheSameCopy) {
  const auto loss = [](int64_t step) { return step >= 9 && step <= 11 ? std::nan("") : step == 3 ? 0.5 : 1.0; };
  for (const Keep& keep :
       std::vector<Keep>{{.last = 2}, {.last = 2, .every_steps = 4}, {.last = 2, .best = 1, .metric = "loss"}}) {
    remove_all(run_);
    stream().keep = keep;
    JobWithReference job = start_job();
    for (int64_t step = 1; step <= 13; ++step) {
      job.train_to(step, loss);
      uint64_t before = 0;
      for (int64_t kept = 1; kept <= step; ++kept) {
        if (!exists(checkpoint(kept))) continue;
        const uint64_t inode = inode_of(file_of(kept));
        EXPECT_NE(std::exchange(before, inode), inode) << kept << " at step " << step;
      }
    }
    EXPECT_GE(take_count("share"), 5);
  }
}

TEST_F(SharingTest, ASaveThatReplacesAnotherDoesNotShareWithItsNewNeighbour) {
  stream().every = {};
  JobWithReference job = start_job();
  for (int64_t step = 1; step <= 5; ++step) {
    job.train_to(step);
    job.engine.save("");
    if (step != 3) continue;
    job.engine.load_weights(checkpoint(1), "default");
    job.engine.save("");
  }
  EXPECT_EQ(copies_up_to(5), (Copies{1, 2, 3, 2, 3}));
}

TEST_F(SharingTest, AFailedSaveDoesNotMakeNeighboursShare) {
  stream().on_error = OnError::go_on;
  bool is_full = false;
  FaultyFileSystem disk([&](std::string_view operation, const Path& /*path*/) {
    if (is_full && operation == "create") fail(Kind::io, "the disk is full");
  });
  JobWithReference job(config_, elements_, disk);
  for (int64_t step = 1; step <= 7; ++step) {
    is_full = step == 4;
    job.train_to(step);
  }
  EXPECT_FALSE(exists(checkpoint(4)));
  EXPECT_FALSE(equivalent(file_of(3), file_of(5)));
  EXPECT_FALSE(equivalent(file_of(5), file_of(6)));
  EXPECT_TRUE(equivalent(file_of(5), file_of(7)));
}

TEST_F(SharingTest, NorDoesDeletingTheNewest) {
  JobWithReference job = start_job();
  job.train_to(2);
  remove_all(checkpoint(2));
  job.train_to(3);
  EXPECT_FALSE(equivalent(file_of(1), file_of(3)));
}

TEST_F(SharingTest, ADamagedCopyLeavesTheFallbackAndTheNextJobDoesNotShareIt) {
  start_job().train_to(5);
  rot(file_of(5), 5000);
  EXPECT_FALSE(is_sound(checkpoint(3)));
  JobWithReference job = start_job();
  EXPECT_EQ(job.start.step, 4);
  job.train_to(7);
  EXPECT_EQ(copies_up_to(7), (Copies{1, 2, 1, 2, 5, 6, 5}));
  EXPECT_TRUE(is_sound(checkpoint(7)));
}

TEST_F(SharingTest, ACheckpointCanBeCopiedDeletedOrProtectedAlone) {
  stream().keep.last = 3;
  JobWithReference job = start_job();
  job.train_to(4);
  ASSERT_TRUE(succeeds(
      fmt::format("cd {} && cp -r run/saves/step-4 copy && chmod -R a-w run/saves/step-2", folder_.path().string())));
  job.train_to(7);
  // Step 4's file was read-only too, but only a folder's mode protects.
  EXPECT_THAT(checkpoints_in(run_ / "saves"), testing::ElementsAre("step-2", "step-5", "step-6", "step-7"));
  EXPECT_TRUE(equivalent(file_of(2), file_of(6)));
  ASSERT_TRUE(succeeds(fmt::format("chmod -R u+w {}", checkpoint(2).string())));
  remove_all(checkpoint(2));
  EXPECT_TRUE(is_sound(checkpoint(6)));
  EXPECT_TRUE(is_sound(folder_ / "copy"));
}

TEST_F(SharingTest, AnEarlierFileThatWasTouchedDeletedOrDamagedAtAnEndIsNotShared) {
  use_a_long_file();
  stream().mode = SaveMode::async;
  stream().staging_limit = 4096;  // so that the save has only one try
  for (const auto& spoil : std::vector<std::function<void(const Path&)>>{
           [](const Path& file) { last_write_time(file, last_write_time(file) + std::chrono::seconds(1)); },
           [](const Path& file) { remove(file); }, [](const Path& file) { rot(file, 10); },
           [](const Path& file) { rot(file, file_size(file) - 1); }}) {
    remove_all(run_);
    JobWithReference job = start_job();
    job.train_to(2);
    spoil(file_of(1));
    job.train_to(3);
    job.engine.finish();
    EXPECT_EQ(take_count("share"), 0);
    EXPECT_TRUE(is_sound(checkpoint(3)));
  }
}

TEST_F(SharingTest, AFileThatIsDeletedAtTheLastMomentIsCopiedAndSharingGoesOn) {
  use_a_long_file();
  JobWithReference job = start_job();
  job.train_to(2);
  before_share_ = [&] { remove_all(checkpoint(1)); };
  job.train_to(4);
  EXPECT_TRUE(is_sound(checkpoint(3)));
  EXPECT_TRUE(equivalent(file_of(2), file_of(4)));
  EXPECT_THAT(warnings_, testing::IsEmpty());
}

TEST_F(SharingTest, AChangeAnywhereIsSavedAndLeavesTheEarlierFileAlone) {
  use_a_long_file();
  for (const int64_t element : {int64_t{0}, 9 * kFloatsInABlock, elements_ - 1}) {
    remove_all(run_);
    std::vector<std::byte> saved;
    {
      JobWithReference job = start_job();
      job.train_to(2);
      job.change_reference(element, 7);
      job.train_to(3);
      saved = job.reference();
    }
    EXPECT_TRUE(is_sound(checkpoint(1)));
    expect_to_resume(3, saved);
  }
}

TEST_F(SharingTest, AFileWhoseEndKeepsChangingIsNotReadBackAndIsSharedOnceItSettles) {
  use_a_long_file();
  std::atomic<int> reads = 0;
  FaultyFileSystem disk([&](std::string_view operation, const Path& path) {
    if (operation == "read" && path.string().find("/step-") != std::string::npos) ++reads;
  });
  JobWithReference job(config_, elements_, disk);
  for (int64_t step = 1; step <= 4; ++step) {
    job.change_reference(elements_ - 1, static_cast<float>(step));
    job.train_to(step);
  }
  EXPECT_EQ(reads, 0);
  job.train_to(6);
  EXPECT_EQ(copies_up_to(6), (Copies{1, 2, 3, 4, 5, 4}));
}

TEST_F(SharingTest, DamageThatIsFoundHalfwayMakesTheSaveStartAgain) {
  use_a_long_file();
  std::vector<std::byte> saved;
  {
    JobWithReference job = start_job();
    job.train_to(2);
    rot(file_of(1), 3 * kBlockSize);
    job.change_reference(elements_ - 1, 7);
    job.train_to(3);
    saved = job.reference();
  }
  expect_to_resume(3, saved);
  EXPECT_THAT(warnings_, testing::ElementsAre(testing::HasSubstr("saves step 3 afresh")));
}

TEST_F(SharingTest, IfItCannotStartAgainItFailsAndTheNextSaveSucceeds) {
  use_a_long_file();
  stream().mode = SaveMode::async;
  stream().staging_limit = 4096;
  stream().on_error = OnError::go_on;
  JobWithReference job = start_job();
  job.train_to(2);
  rot(file_of(1), 3 * kBlockSize);
  job.change_reference(elements_ - 1, 7);
  job.train_to(4);
  job.engine.finish();
  EXPECT_FALSE(exists(checkpoint(3)));
  EXPECT_TRUE(is_sound(checkpoint(4)));
}

TEST_F(SharingTest, ASharedFileThatDoesNotLoadIsNeverCommitted) {
  before_share_ = [&] { rot(file_of(1), 8); };
  const auto train = [&](SaveMode mode) {
    remove_all(run_);
    warnings_.clear();
    stream().mode = mode;
    JobWithReference job = start_job();
    job.train_to(3);
    job.engine.end_step({});
    job.engine.finish();
  };
  for (const SaveMode mode : {SaveMode::sync, SaveMode::async}) {
    train(mode);
    EXPECT_TRUE(is_sound(checkpoint(3)));
    EXPECT_THAT(warnings_, testing::ElementsAre(testing::HasSubstr("saves step 3 afresh")));
  }

  // Here training has gone on, so the save cannot be written again.
  stream().staging_limit = 4096;
  EXPECT_THAT([&] { train(SaveMode::async); }, Fails(Kind::io, "shares with an earlier checkpoint"));
  EXPECT_FALSE(exists(checkpoint(3)));
}

TEST_F(SharingTest, WithoutHardLinksEverySaveSucceedsAfterOneWarning) {
  use_a_long_file();
  before_share_ = [] { fail(Kind::io, "Operation not permitted"); };
  const auto train = [&](Group& steps, Group& commits) {
    JobWithReference(config_, elements_, disk_, &steps, &commits).train_to(4);
  };
  ASSERT_THAT(run_ranks(2, train), testing::Each(""));
  EXPECT_THAT(warnings_, testing::ElementsAre(testing::HasSubstr("Operation not permitted")));
  EXPECT_EQ(copies_up_to(4), (Copies{1, 2, 3, 4}));
  EXPECT_TRUE(is_sound(checkpoint(3)));
}

}  // namespace
}  // namespace cairn::test
