// How letters and the bytes of files pass between ranks.
#include <gmock/gmock.h>

#include <atomic>
#include <random>

#include "base/checksum.h"
#include "base/fail.h"
#include "core/thread_group.h"
#include "local/watched_group.h"
#include "store/spread_store.h"
#include "support/errors.h"
#include "support/files.h"

namespace cairn::test {
namespace {

constexpr double kTransportTimeout = 60;

std::vector<Letter> letters_written_by(int rank, int size) {
  std::mt19937 random((100 * size) + rank);
  std::vector<Letter> letters(random() % 8);
  for (Letter& letter : letters) {
    letter.peer = static_cast<int>(random() % size);
    // Some are empty, and some need a second exchange.
    letter.text = patterned_bytes(random(), std::array{0, 40, 990, 3000}[random() % 4]);
  }
  return letters;
}

TEST(Letters, ArriveOnceAndInEachSendersOrderAtAnyWorldSize) {
  for (int size = 1; size <= 13; ++size) {
    const auto failures = run_ranks(size, [&](Group& group, Group& /*commits*/) {
      std::map<int, std::vector<std::string>> expected;
      for (int sender = 0; sender < size; ++sender) {
        for (const auto& [peer, text] : letters_written_by(sender, size)) {
          if (peer == group.rank()) expected[sender].push_back(text);
        }
      }
      std::map<int, std::vector<std::string>> arrived;
      uint64_t flags = 1U << static_cast<unsigned>(group.rank());
      for (const auto& [peer, text] : deliver_letters(group, letters_written_by(group.rank(), size), flags)) {
        arrived[peer].push_back(text);
      }
      EXPECT_EQ(arrived, expected);
      EXPECT_EQ(flags, (1U << static_cast<unsigned>(size)) - 1);
    });
    EXPECT_THAT(failures, testing::Each(""));
  }
}

class RemoteFiles : public testing::Test {
 protected:
  Path folder_of(int rank) const { return folder_ / std::to_string(rank); }

  RemoteReads::OpenHere files_of(int rank) const {
    return [here = folder_of(rank)](const Path& name) { return Store::local().open(here / name, Access::direct); };
  }

  static std::string fetch(RemoteReads& remote, int rank, const Path& name, uint64_t offset, size_t count) {
    std::string bytes(count, '\0');
    remote.read(rank, name, offset, std::as_writable_bytes(std::span(bytes)));
    return bytes;
  }

 private:
  TemporaryFolder folder_;
};

TEST_F(RemoteFiles, AnyRangeIsReadFromAnyRankByManyThreads) {
  constexpr size_t kSize = 50'001;
  for (int rank = 0; rank < 7; ++rank) write_file(folder_of(rank) / "file", patterned_bytes(rank, kSize));
  for (const int size : {2, 3, 4, 7}) {
    const auto failures = run_ranks(size, [&](Group& group, Group& /*commits*/) {
      RemoteReads remote(group, kTransportTimeout, files_of(group.rank()));
      const auto read_a_range = [&](size_t seed) {
        std::mt19937 random((100 * seed) + group.rank());
        const int peer = static_cast<int>((group.rank() + 1 + (random() % (size - 1))) % size);
        const size_t offset = random() % kSize;
        const size_t count = seed % 2 == 0 ? kSize - offset : random() % (kSize - offset);
        EXPECT_TRUE(fetch(remote, peer, "file", offset, count) == patterned_bytes(peer, kSize).substr(offset, count));
      };
      ThreadPool threads(3);
      // Rank 0 reads nothing, and must go on serving all the same.
      remote.serve_during([&] { threads.for_each(size_t{4} * group.rank(), read_a_range); });
    });
    EXPECT_THAT(failures, testing::Each(""));
  }
}

TEST_F(RemoteFiles, AnUnalignedRangeMayBeLongerThanAChunk) {
  const std::string bytes = patterned_bytes(0, kChunkSize + 9000);
  write_file(folder_of(0) / "file", bytes);
  const auto failures = run_ranks(2, [&](Group& group, Group& /*commits*/) {
    RemoteReads remote(group, kTransportTimeout, files_of(group.rank()));
    remote.serve_during([&] {
      if (group.leads()) return;
      EXPECT_TRUE(fetch(remote, 0, "file", 4095, bytes.size() - 4095) == bytes.substr(4095));
    });
  });
  EXPECT_THAT(failures, testing::Each(""));
}

TEST_F(RemoteFiles, ARankHoldsOnlyAFewAnswersHoweverManyAsk) {
  constexpr size_t kSize = 20'000;
  constexpr int kAskers = 6;
  constexpr int kThreads = 8;
  write_file(folder_of(0) / "file", patterned_bytes(0, kSize));
  std::atomic<int> opened = 0;
  int sent = 0;
  int most_held = 0;
  const auto failures = run_ranks(1 + kAskers, [&](Group& group, Group& /*commits*/) {
    const auto before_sending = [&](std::span<const Group::Transfer> sends) {
      if (!group.leads()) return;
      most_held = std::max(most_held, opened - sent);
      for (const Group::Transfer& one : sends) sent += one.bytes.size() == kSize ? 1 : 0;
    };
    WatchedGroup watched(group, {before_sending});
    RemoteReads remote(watched, kTransportTimeout, [&](const Path& name) {
      ++opened;
      return files_of(0)(name);
    });
    ThreadPool threads(kThreads);
    remote.serve_during([&] {
      threads.for_each(group.leads() ? 0 : kThreads, [&](size_t /*index*/) { fetch(remote, 0, "file", 0, kSize); });
    });
  });
  EXPECT_THAT(failures, testing::Each(""));
  EXPECT_EQ(sent, kAskers * kThreads);
  EXPECT_LE(most_held, 8);
}

TEST_F(RemoteFiles, AReadThatFailsHarmsNoOther) {
  write_file(folder_of(0) / "file", "contents");
  const auto failures = run_ranks(3, [&](Group& group, Group& /*commits*/) {
    RemoteReads remote(group, kTransportTimeout, files_of(group.rank()));
    remote.serve_during([&] {
      if (group.leads()) return;
      EXPECT_THAT([&] { fetch(remote, 0, "gone", 0, 1); }, Fails(Kind::io, "cannot open", "gone"));
      EXPECT_THAT([&] { fetch(remote, 0, "file", 4, 5); }, Fails(Kind::io, "rank 0's copy of file is cut short"));
      EXPECT_EQ(fetch(remote, 0, "file", 4, 4), "ents");
    });
    EXPECT_THAT([&] { fetch(remote, 0, "file", 0, 1); }, Fails(Kind::failed, "stopped serving"));
  });
  EXPECT_THAT(failures, testing::Each(""));
}

TEST_F(RemoteFiles, ARankWhoseWorkFailsGoesOnServingAndCanBeginAgain) {
  write_file(folder_of(0) / "file", "contents");
  const auto failures = run_ranks(2, [&](Group& group, Group& /*commits*/) {
    RemoteReads remote(group, kTransportTimeout, files_of(group.rank()));
    for (int turn = 0; turn < 2; ++turn) {
      if (group.leads()) {
        EXPECT_THAT([&] { remote.serve_during([] { fail(Kind::io, "no luck"); }); }, Fails(Kind::io, "no luck"));
      } else {
        remote.serve_during([&] { EXPECT_EQ(fetch(remote, 0, "file", 0, 8), "contents"); });
      }
    }
  });
  EXPECT_THAT(failures, testing::Each(""));
}

TEST_F(RemoteFiles, EveryRankFailsWhenOneLeavesAtAnyPoint) {
  for (int rank = 0; rank < 3; ++rank) write_file(folder_of(rank) / "file", "contents");
  for (int last = 0; last < 12; ++last) {
    const auto failures = run_ranks(3, [&](Group& group, Group& /*commits*/) {
      WatchedGroup watched(group, group.rank() == 1 ? leaving_after(last) : WatchedGroup::Hooks());
      RemoteReads remote(watched, kTransportTimeout, files_of(group.rank()));
      remote.serve_during([&] {
        for (int i = 0; i < 12; ++i) EXPECT_EQ(fetch(remote, (group.rank() + 1) % 3, "file", 0, 8), "contents");
      });
    });
    EXPECT_THAT(failures, testing::Each(testing::HasSubstr("has left"))) << "at exchange " << last;
  }
}

TEST_F(RemoteFiles, ARankThatIsAskedWhoHasAFileIsAskedOnlyOnce) {
  write_file(folder_of(2) / "file", "contents");
  int questions = 0;
  const auto refer = [&](const std::string& name, int /*asker*/) {
    if (name != "file") fail(Kind::io, "nobody has {}", name);
    ++questions;
    return 2;
  };
  const auto failures = run_ranks(3, [&](Group& group, Group& /*commits*/) {
    SpreadStore store(Store::local(), group, kTransportTimeout);
    store.add_root(folder_of(0), folder_of(group.rank()));
    store.show(folder_of(0), {{"file", {8, 1, true}}, {"gone", {8, 1, true}}}, refer);
    store.remote().serve_during([&] {
      if (group.rank() == 2) return;
      for (int turn = 0; turn < 3; ++turn) EXPECT_EQ(read_text(store, folder_of(0) / "file", 8), "contents");
      EXPECT_THAT([&] { read_text(store, folder_of(0) / "gone", 8); }, Fails(Kind::io, "nobody has gone"));
    });
  });
  EXPECT_THAT(failures, testing::Each(""));
  EXPECT_EQ(questions, 2) << "one from each reader";
}

TEST_F(RemoteFiles, OnlyASoundIndexIsGivenToAllRanksAtOnce) {
  const std::vector<FileRecord> files{{"damaged.json", 2, 0, {checksum("{}")}}, {"index.json", 2, 0, {checksum("{}")}}};
  write_file(folder_of(2) / "index.json", "{}");
  write_file(folder_of(2) / "damaged.json", "{]");
  const auto failures = run_ranks(3, [&](Group& group, Group& /*commits*/) {
    SpreadStore store(Store::local(), group, kTransportTimeout);
    store.add_root(folder_of(0), folder_of(group.rank()));
    const SpreadStore::FilesElsewhere on_last_rank{{"damaged.json", {2, 2}}, {"index.json", {2, 2}}};
    store.show(folder_of(0), group.rank() == 2 ? SpreadStore::FilesElsewhere() : on_last_rank);
    store.broadcast_indexes(files);
    // No rank is serving now.
    EXPECT_EQ(read_text(store, folder_of(0) / "index.json", 2), "{}");
    if (group.rank() == 2) return;
    EXPECT_THAT([&] { read_text(store, folder_of(0) / "damaged.json", 2); }, Fails(Kind::failed, "serving"));
  });
  EXPECT_THAT(failures, testing::Each(""));
}

}  // namespace
}  // namespace cairn::test
