// Where a checkpoint's copies go, and how they get there.
#include "core/read_counter.h"
#include "core/thread_group.h"
#include "local/hosts.h"
#include "repository/hosts/copy_plan.h"

namespace cairn::test {
namespace {

using namespace testing;

/// Its tensor files are large enough to be sent while they are written.
class CopiesTest : public HostsTest {
 protected:
  CopiesTest() {
    elements_ = 6'000'000;
    fast().mode = SaveMode::sync;
  }

  /// Gives how many bytes of tensor files host "a" reads from its disk, in a job that saves three times.
  uint64_t reads_in_three_saves() {
    ReadCounter counter;
    disks_["a"] = &counter;
    train_to({"a", "b"}, 6);
    disks_.clear();
    return counter.bytes(".safetensors");
  }

  uint64_t bytes_of_a_rank() const { return elements_ * sizeof(float); }
};

TEST_F(CopiesTest, OnlyAJobsFirstSaveReadsItsFilesBackToCopyThem) {
  // The check that a save loads reads the start of each file too.
  EXPECT_THAT(reads_in_three_saves(), AllOf(Ge(bytes_of_a_rank()), Lt(2 * bytes_of_a_rank())));
  wipe("a");
  EXPECT_EQ(resumed({"b", "new"}), "fast/step-6");
}

TEST_F(CopiesTest, SoDoesEachSaveWhoseWritingHoldsUpTraining) {
  fast().mode = SaveMode::async;
  fast().staging_limit = 1 << 20;
  EXPECT_GE(reads_in_three_saves(), 3 * bytes_of_a_rank());
}

TEST_F(CopiesTest, ThreeCopiesThatAreSentAtOnceOutlastTwoHosts) {
  fast().local.copies = 3;
  ReadCounter counter;
  for (const char* host : {"a", "b", "c", "d"}) disks_[host] = &counter;
  train_to({"a", "b", "b", "c", "d"}, 4);
  EXPECT_LT(counter.bytes("-2/default/"), bytes_of_a_rank()) << "of the second draft";
  EXPECT_GT(counter.bytes("-1/default/"), 4 * bytes_of_a_rank());
  disks_.clear();
  EXPECT_THAT(holders_of("step-4", {"a", "b", "c", "d"}), Each(Pair(_, SizeIs(3))));
  wipe("b");
  wipe("c");
  EXPECT_EQ(resumed({"d", "a", "new"}), "fast/step-4");
}

TEST_F(CopiesTest, AFileThatRotsOnItsWritersDiskStillHasASoundCopy) {
  FaultyFileSystem rotting([](std::string_view operation, const Path& path) {
    const bool is_of_second_save = path.parent_path().parent_path().string().ends_with("-2");
    if (operation == "sync" && is_of_second_save && path.filename() == "optim-rank0-shard0.safetensors") {
      flip_byte(path, std::filesystem::file_size(path) / 2);
    }
  });
  disks_["a"] = &rotting;
  train_to({"a", "b"}, 4);
  disks_.clear();
  EXPECT_EQ(resumed({"a", "b"}), "fast/step-4");
  EXPECT_THAT(take_log(), HasSubstr("on host a is damaged"));
}

TEST_F(CopiesTest, ACopyThatIsDamagedOnItsWayIsFetchedAgain) {
  std::atomic<bool> damages_next = false;
  const auto damage = [&](std::span<const Group::Transfer> receives) {
    for (const auto& [peer, bytes] : receives) {
      if (bytes.size() > kBlockSize && damages_next.exchange(false)) bytes[kBlockSize] ^= std::byte{1};
    }
  };
  hooks_of_ = [&](int /*rank*/) { return WatchedGroup::Hooks{.after_receiving = damage}; };
  run({"a", "b"}, [&](HostsJob& job) {
    job.resume();
    job.train_to(2);
    if (job.group.leads()) damages_next = true;
    job.train_to(4);
  });
  EXPECT_THAT(take_log(), HasSubstr("has arrived damaged, so it is fetched again"));
  for (const auto& [name, holders] : holders_of("step-4", {"a", "b"})) {
    EXPECT_TRUE(read_file(stream_on("a") / "step-4" / name) == read_file(stream_on("b") / "step-4" / name)) << name;
  }
}

TEST_F(CopiesTest, AFileThatIsDeletedBetweenTwoSavesKeepsTheOlderCheckpointFromBeingPruned) {
  elements_ = 1000;
  run({"a", "b"}, [&](HostsJob& job) {
    job.resume();
    job.train_to(4);
    std::filesystem::remove(stream_on(job.group.leads() ? "a" : "b") / "step-4/cairn/ranks/1.json");
    job.train_to(6);
  });
  EXPECT_THAT(names_in(stream_on("a")), ElementsAre("latest", "step-2", "step-6"));
}

/// Runs `test` on rank 0 of a job with these hosts.
void with_host_map(const Hosts& hosts, const std::function<void(const HostMap&)>& test) {
  const auto failures = run_ranks(static_cast<int>(hosts.size()), [&](Group& group, Group& /*commits*/) {
    const HostMap map(group, hosts[group.rank()]);
    if (group.leads()) test(map);
  });
  EXPECT_THAT(failures, Each(""));
}

TEST(CopyPlan, SpreadsBytesEvenlyOverUnequalHostsAndOverTheRanksOfEach) {
  with_host_map({"a", "a", "a", "b", "b", "c"}, [](const HostMap& hosts) {
    std::vector<FileRecord> files(36);
    for (int i = 0; i < 36; ++i) files[i] = {fmt::format("file{:02}", i), kChunkSize, i % 6};
    std::vector<int> taken(6);
    for (const auto& [file, receivers] : plan_copies(files, hosts, 2)) {
      ASSERT_THAT(receivers, SizeIs(1));
      EXPECT_NE(hosts.host_of(receivers[0]), hosts.host_of(file.rank));
      ++taken[receivers[0]];
    }
    EXPECT_THAT(taken, ElementsAre(4, 4, 4, 6, 6, 12));
  });
}

TEST(CopyPlan, AFileKeepsItsReceiversWhateverItsSizeUnlessAnotherRankWritesIt) {
  with_host_map({"a", "b", "c", "d"}, [](const HostMap& hosts) {
    const CopyPlan earlier{{{"grown", 1, 0}, {3}}, {{"moved", 1, 1}, {2}}, {{"same", kChunkSize, 1}, {3}}};
    const CopyPlan plan = plan_copies(
        {{"grown", 9 * kChunkSize, 0}, {"moved", kChunkSize, 2}, {"new", kChunkSize, 0}, {"same", kChunkSize, 1}},
        hosts, 2, earlier);
    EXPECT_THAT(plan[0].receivers, ElementsAre(3));
    EXPECT_THAT(plan[1].receivers, ElementsAre(AnyOf(0, 1)));
    EXPECT_THAT(plan[2].receivers, ElementsAre(AnyOf(1, 2)));
    EXPECT_THAT(plan[3].receivers, ElementsAre(3));
  });
}

}  // namespace
}  // namespace cairn::test
