// Local and durable saves side by side: neither waits for the other, nor suffers from its failures.
#include <condition_variable>

#include "base/log.h"
#include "conformance/faulty_file_system.h"
#include "local/hosts.h"

namespace cairn::test {
namespace {

using namespace testing;

/// Keeps threads waiting until it is opened.
class Gate {
 public:
  void wait() {
    std::unique_lock lock(mutex_);
    EXPECT_TRUE(changed_.wait_for(lock, std::chrono::seconds(50), [&] { return is_open_; }));
  }

  void open() {
    const std::scoped_lock lock(mutex_);
    is_open_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_open_ = false;
};

/// Counts how often a tensor's bytes are asked for, which each snapshot does once.
class CountedMemory final : public Memory {
 public:
  CountedMemory(std::shared_ptr<Memory> memory, int& reads) : memory_(std::move(memory)), reads_(reads) {}

  std::shared_ptr<const std::byte> read() const override {
    ++reads_;
    return memory_->read();
  }
  uint64_t version() const override { return memory_->version(); }
  std::byte* begin_write(Dtype dtype) override { return memory_->begin_write(dtype); }
  void end_write() override { memory_->end_write(); }

 private:
  std::shared_ptr<Memory> memory_;
  int& reads_;
};

class CountedState final : public Tracked {
 public:
  CountedState() { state_.add({.model = "default", .name = "w", .shape = {100}}); }

  std::vector<std::string> names() const override { return state_.names(); }
  std::vector<std::string> models() const override { return state_.models(); }
  std::vector<Attachment> attachments() const override { return {}; }
  LocalState capture(const std::vector<std::string>& names) override {
    LocalState state = state_.capture(names);
    for (LocalTensor& tensor : state.tensors) tensor.memory = std::make_shared<CountedMemory>(tensor.memory, reads);
    return state;
  }
  Restore prepare(const std::vector<std::string>& names, const Stored& stored) override {
    return state_.prepare(names, stored);
  }

  int reads = 0;

 private:
  PlainState state_;
};

bool is_tensor_file_in(const Path& path, const std::string& folder) {
  return path.extension() == ".safetensors" && path.string().find(folder) != std::string::npos;
}

class LanesTest : public HostsTest {
 protected:
  Gate gate_;
  FaultyFileSystem stuck_run_folder_{[this](std::string_view operation, const Path& path) {
    if (operation == "write" && is_tensor_file_in(path, "/run/")) gate_.wait();
  }};
  std::atomic<bool> is_full_ = false;
  FaultyFileSystem fillable_disk_{[this](std::string_view operation, const Path& path) {
    if (is_full_ && operation == "write" && path.string().find("/scratch/") != std::string::npos) {
      throw Error(Error::Kind::io, "No space left on device");
    }
  }};
};

TEST_F(LanesTest, LocalSavesCommitWhileADurableOneIsStuck) {
  // As many ranks as there can be shared threads for writing, so that the stuck writes take up all of those.
  const Hosts hosts{"a", "a", "a", "a", "b", "b", "b", "b"};
  disks_ = {{"a", &stuck_run_folder_}, {"b", &stuck_run_folder_}};
  fast().mode = durable().mode = SaveMode::overlap;
  run(hosts, [&](HostsJob& job) {
    job.resume();
    job.train_to(17);
    job.engine.save("fast");
    if (!job.group.leads()) return;
    EXPECT_THAT(checkpoints_in(stream_on("b")), ElementsAre("step-16", "step-17"));
    EXPECT_THAT(job.engine.saving(), ElementsAre("durable"));
    gate_.open();
  });
  disks_.clear();
  EXPECT_EQ(resumed(hosts), "fast/step-17") << "although the durable one was committed last";
  EXPECT_EQ(resumed({"x", "y"}), "durable/step-10") << "whose snapshot the later local saves have left alone";
}

TEST_F(LanesTest, LocalSavesDoNotHideThatADurableOneHangs) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  disks_["a"] = &stuck_run_folder_;
  config_.timeout = 2;
  fast().local.copies = 1;
  durable().every = {.episodes = 1};
  log::set_sink({});
  const auto train = [](HostsJob& job) {
    job.resume();
    job.train_to(1, {.ends_episode = true});
    for (const double end = steady_seconds() + 20; steady_seconds() < end;) job.engine.end_step({});
    std::_Exit(0);
  };
  EXPECT_EXIT(run({"a"}, train), ExitedWithCode(1), "it made no progress");
  EXPECT_EXIT(run({"a", "b"}, train), ExitedWithCode(1), "rank 0.* made no progress");
}

TEST_F(LanesTest, ALocalSaveBeginsBeforeTrainingWaitsForTheDurableStream) {
  Gate committed;
  FaultyFileSystem disk([&](std::string_view operation, const Path& path) {
    if (operation == "rename" && path.string().ends_with("fast/step-20")) committed.open();
    if (operation == "write" && is_tensor_file_in(path, "/run/")) committed.wait();
  });
  disks_ = {{"a", &disk}, {"b", &disk}};
  train_to({"a", "b"}, 20);
  EXPECT_THAT(checkpoints_in(folder_ / "run/durable"), ElementsAre("step-10", "step-20"));
}

TEST_F(LanesTest, SavingALocalStreamByHandKeepsAnOverlappedDurableSave) {
  fast().mode = durable().mode = SaveMode::overlap;
  run({"a", "b"}, [&](HostsJob& job) {
    job.resume();
    job.train_to(10);
    job.engine.save("fast");
    job.train_to(11);
  });
  EXPECT_EQ(resumed({"a", "b"}), "fast/step-10");
  EXPECT_EQ(resumed({"x", "y"}), "durable/step-10");
}

TEST_F(LanesTest, TwoSavesOfOneStepShareOneSnapshot) {
  fast().local.copies = 1;
  fast().every.steps = durable().every.steps = 1;
  for (const SaveMode mode : {SaveMode::async, SaveMode::overlap}) {
    std::filesystem::remove_all(config_.dir);
    fast().mode = durable().mode = mode;
    Alone alone;
    CountedState state;
    {
      Engine engine(config_, {}, alone, alone, state, {.host = "a"});
      engine.resume();
      engine.end_step({});
      engine.before_update();
    }
    EXPECT_EQ(state.reads, 1);
    EXPECT_EQ(read_summary(Store::local(), stream_on("a") / "step-1").content,
              read_summary(Store::local(), folder_ / "run/durable/step-1").content);
  }
}

TEST_F(LanesTest, PluginsThatCutTheStateDifferentlyEachTakeASnapshot) {
  durable().plugin = "ddp_full";
  train_to({"a", "b"}, 10);
  EXPECT_THAT(take_log(), HasSubstr("each take a snapshot"));
  EXPECT_EQ(resumed({"a", "b"}), "fast/step-10");
  EXPECT_EQ(resumed({"x", "y"}), "durable/step-10");
}

TEST_F(LanesTest, SnapshotsThatAreReadLiveAreServedInTheOrderOfTheirSaves) {
  elements_ = 100'000;
  fast().mode = durable().mode = SaveMode::overlap;
  // "second" begins first, since it cannot borrow the durable stream's snapshot. "fast" waits for that, in vain.
  Stream second = fast();
  second.id = "second";
  durable().frozen_is_constant = fast().frozen_is_constant = true;
  fast().plugin = "ddp_full";
  fast().staging_limit = 4096;
  config_.streams.push_back(second);
  train_to({"a", "b"}, 10);
  EXPECT_THAT(checkpoints_in(stream_on("a")), ElementsAre("step-10", "step-8"));
  EXPECT_EQ(resumed({"b", "new"}), "second/step-10");
}

TEST_F(LanesTest, AWeightThatIsTrainedOnlyAroundASharedSnapshotIsNotTakenForConstant) {
  fast().local.copies = 1;
  fast().frozen_is_constant = with_frozen_model_ = true;
  const auto weight_of = [](HostsJob& job) -> PlainState::Tensor& { return job.state.tensors.back(); };
  run({"a"}, [&](HostsJob& job) {
    job.resume();
    PlainState::Tensor& weight = weight_of(job);
    for (int64_t step = 1; step <= 12; ++step) {
      weight.declaration.info.frozen = step != 10;
      if (step == 10) weight.bytes[1001] = std::byte{7};
      job.engine.end_step({});
    }
  });
  run({"a"}, [&](HostsJob& job) {
    EXPECT_EQ(job.engine.resume().step, 12);
    EXPECT_EQ(weight_of(job).bytes[1001], std::byte{7});
  });
  EXPECT_THAT(take_log(), Not(HasSubstr("is frozen")));
}

TEST_F(LanesTest, ASharedSnapshotThatIsTornIsCommittedInNeitherStream) {
  fast().local.copies = 1;
  fast().mode = durable().mode = SaveMode::overlap;
  const auto tear = [](HostsJob& job) {
    job.resume();
    job.train_to(10);
    job.engine.end_step({});
  };
  EXPECT_THAT(error_of({"a"}, tear), HasSubstr("before_update()"));
  EXPECT_EQ(resumed({"a"}), "fast/step-8");
}

TEST_F(LanesTest, ADurableSaveThatACrashCutShortIsMadeUpAfterTheNextStep) {
  FaultyFileSystem dying([](std::string_view operation, const Path& path) {
    if (operation == "write" && is_tensor_file_in(path, "/run/")) throw Error(Error::Kind::io, "the job is dead");
  });
  disks_ = {{"a", &dying}};
  durable().on_error = OnError::go_on;
  train_to({"a", "b"}, 14);
  disks_.clear();
  EXPECT_EQ(train_to({"a", "b"}, 17), "fast/step-14");
  EXPECT_THAT(checkpoints_in(folder_ / "run/durable"), ElementsAre("step-15"));
  train_to({"a", "b"}, 19);
  EXPECT_THAT(checkpoints_in(folder_ / "run/durable"), ElementsAre("step-15"));
}

TEST_F(LanesTest, AFullLocalDiskStopsTheRunAndCostsNothingOld) {
  disks_["b"] = &fillable_disk_;
  const auto train = [&](HostsJob& job) {
    job.resume();
    job.train_to(9);
    job.engine.save("fast");
    is_full_ = true;
    job.train_to(19);
  };
  EXPECT_THAT(error_of({"a", "b"}, train), AllOf(HasSubstr("fast could not save step 10"), HasSubstr("No space")));
  EXPECT_THAT(names_in(stream_on("a")), ElementsAre("latest", "step-8", "step-9"));
  EXPECT_THAT(checkpoints_in(folder_ / "run/durable"), ElementsAre("step-10"));
}

TEST_F(LanesTest, AStreamThatMayFailOutlastsADiskThatIsFullFromTheStart) {
  disks_["b"] = &fillable_disk_;
  fast().on_error = OnError::go_on;
  is_full_ = true;
  run({"a", "b"}, [&](HostsJob& job) {
    job.resume();
    job.train_to(13);
    job.engine.save("durable");
    is_full_ = false;
    job.train_to(16);
  });
  EXPECT_THAT(checkpoints_in(folder_ / "run/durable"), ElementsAre("step-10", "step-13"));
  EXPECT_EQ(resumed({"b", "new"}), "fast/step-16");
}

TEST_F(LanesTest, AStreamThatMayFailOutlastsADiskThatIsEmptiedUnderIt) {
  fast().on_error = OnError::go_on;
  run({"a", "b"}, [&](HostsJob& job) {
    job.resume();
    job.engine.save("fast");
    if (job.group.leads()) wipe("b");
    job.train_to(6);
  });
  EXPECT_EQ(resumed({"b", "new"}), "fast/step-6");
}

TEST_F(LanesTest, KeptFilesFollowLocalCommitsToo) {
  run({"a", "b"}, [](HostsJob& job) {
    job.engine.keep_file("notes.txt", [] { return "so far"; });
    job.resume();
    job.train_to(2);
  });
  EXPECT_EQ(read_file(folder_ / "run/notes.txt"), "so far");
}

TEST_F(LanesTest, KeptFilesDoNotPileUpBehindADurableSave) {
  disks_["a"] = &stuck_run_folder_;
  fast().local.copies = 1;
  std::atomic<int> calls = 0;
  run({"a"}, [&](HostsJob& job) {
    job.engine.keep_file("notes.txt", [&] { return std::to_string(++calls); });
    job.resume();
    job.train_to(10);
    job.engine.save("fast");
    job.train_to(19);
    job.engine.save("fast");
    gate_.open();
  });
  EXPECT_LE(calls, 6) << "at most 4 for the local commits before it, 1 for its own, and 1 for the 6 beside it";
}

}  // namespace
}  // namespace cairn::test
