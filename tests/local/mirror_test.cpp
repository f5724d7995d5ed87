// Sending files to other ranks while they are written.
#include "store/mirror.h"

#include <gmock/gmock.h>

#include <random>

#include "base/fail.h"
#include "base/thread_pool.h"
#include "conformance/faulty_file_system.h"
#include "core/thread_group.h"
#include "local/watched_group.h"
#include "support/files.h"

namespace cairn::test {
namespace {

using namespace testing;

struct MirroredFile {
  std::string name;
  int writer = 0;
  std::vector<int> receivers;
  size_t size = 0;
  bool is_written = true;

  std::string contents() const { return patterned_bytes(std::hash<std::string>()(name), size); }
};

class MirrorTest : public Test {
 protected:
  Path folder_of(int rank) const { return folder_ / std::to_string(rank); }

  /// This rank's part. Gives the records of what has arrived, and notes those of what it has written.
  std::vector<FileRecord> write_files(Group& group, Store& store, const std::function<void()>& after_piece = [] {}) {
    MirrorRoutes routes;
    for (const MirroredFile& file : files_) {
      for (const int receiver : file.receivers) {
        if (file.writer == group.rank()) routes.outgoing[receiver].push_back(file.name);
        if (receiver == group.rank()) routes.incoming[file.writer].push_back(file.name);
      }
    }
    const auto write = [&](const OnPiece& on_piece, const Cancelled& /*cancelled*/) {
      FolderWriter folder(store, folder_of(group.rank()), group.rank());
      folder.pass_pieces_to([&](const std::string& name, const FilePiece& piece) {
        on_piece(name, piece);
        after_piece();
      });
      ThreadPool(writing_threads_).for_each(files_.size(), [&](size_t index) {
        const MirroredFile& file = files_[index];
        if (file.writer == group.rank() && file.is_written) folder.write(file.name, file.contents());
      });
      const std::vector<FileRecord> records = folder.finish();
      const std::scoped_lock lock(mutex_);
      for (const FileRecord& record : records) written_[record.name] = record;
    };
    return write_and_mirror(group, 60, store, folder_of(group.rank()), routes, write);
  }

  void expect_all_to_arrive(int ranks) {
    const auto failures = run_ranks(ranks, [&](Group& group, Group& /*commits*/) {
      std::map<std::string, FileRecord> arrived;
      for (const FileRecord& record : write_files(group, Store::local())) arrived[record.name] = record;
      for (const MirroredFile& file : files_) {
        const bool comes_here = file.is_written && std::ranges::count(file.receivers, group.rank()) > 0;
        ASSERT_EQ(arrived.contains(file.name), comes_here) << file.name;
        if (!comes_here) continue;
        EXPECT_TRUE(read_file(folder_of(group.rank()) / file.name) == file.contents()) << file.name;
        EXPECT_EQ(arrived[file.name].size, file.size);
        EXPECT_EQ(arrived[file.name].blocks, written_.at(file.name).blocks);
      }
    });
    EXPECT_THAT(failures, Each(""));
    for (int rank = 0; rank < ranks; ++rank) std::filesystem::remove_all(folder_of(rank));
  }

  std::vector<MirroredFile> files_;
  size_t writing_threads_ = 1;

 private:
  TemporaryFolder folder_;
  std::mutex mutex_;
  std::map<std::string, FileRecord> written_;
};

TEST_F(MirrorTest, FilesArriveWholeAlongAnyRoutes) {
  for (int ranks = 2; ranks <= 7; ++ranks) {
    std::mt19937 random(ranks);
    files_.clear();
    writing_threads_ = 1 + (ranks % 3);
    for (int i = 0; i < 3 * ranks; ++i) {
      MirroredFile& file = files_.emplace_back(fmt::format("folder{}/inner/file{}", i % 2, i), random() % ranks);
      file.size = std::array<size_t, 4>{0, 1, 4096, kBlockSize + 7}[random() % 4];
      file.is_written = random() % 5 != 0;
      for (int rank = 0; rank < ranks; ++rank) {
        if (rank != file.writer && random() % 3 == 0) file.receivers.push_back(rank);
      }
    }
    expect_all_to_arrive(ranks);
  }
}

TEST_F(MirrorTest, AFileMayEndWithinAChunkOrWithOne) {
  files_ = {{"within", 0, {1}, (2 * kChunkSize) + 5}, {"with", 1, {0}, kChunkSize}};
  expect_all_to_arrive(2);
}

TEST_F(MirrorTest, OneRankTakesFilesFromMoreRanksThanItHasRoomFor) {
  for (int rank = 1; rank < 12; ++rank) files_.push_back({fmt::format("file{}", rank), rank, {0}, 5000});
  expect_all_to_arrive(12);
}

TEST_F(MirrorTest, AWriterGetsOnlyAFewChunksAheadOfAnotherRanksDisk) {
  constexpr int kFiles = 60;
  for (int i = 0; i < kFiles; ++i) files_.push_back({fmt::format("file{}", i), 0, {1}, 100});
  std::atomic<int> pieces = 0;
  std::atomic<int> stored = 0;
  std::atomic<int> most_ahead = 0;
  FaultyFileSystem slow([&](std::string_view operation, const Path& /*path*/) {
    if (operation != "write") return;
    std::this_thread::sleep_for(std::chrono::milliseconds(40));
    ++stored;
  });
  const auto failures = run_ranks(2, [&](Group& group, Group& /*commits*/) {
    // Each file is one chunk and an end.
    write_files(group, group.leads() ? Store::local() : slow,
                [&] { most_ahead = std::max(most_ahead.load(), (++pieces / 2) - stored); });
  });
  EXPECT_THAT(failures, Each(""));
  EXPECT_EQ(stored, kFiles);
  EXPECT_LE(most_ahead, 8);
}

TEST_F(MirrorTest, AnyFailedCallForOwnFilesOrCopiesFailsEveryRankAndNothingIsWrittenLater) {
  files_ = {{"a/file", 0, {1, 2}, 5000}, {"b/file", 1, {0}, 5000}, {"c/file", 2, {1}, 5000}};
  for (int bad = 1, calls_made = 1; bad <= calls_made; ++bad) {
    std::atomic<int> calls = 0;
    std::atomic<bool> has_returned = false;
    FaultyFileSystem failing([&](std::string_view operation, const Path& /*path*/) {
      EXPECT_FALSE(has_returned) << operation;
      if (++calls == bad) fail(Kind::io, "no luck");
    });
    const auto failures = run_ranks(3, [&](Group& group, Group& /*commits*/) {
      const auto failure = failure_of([&] { write_files(group, group.rank() == 1 ? failing : Store::local()); });
      has_returned = true;
      if (failure) throw Error(*failure);
    });
    EXPECT_THAT(failures, Each(calls >= bad ? "rank 1: no luck" : "")) << "at call " << bad;
    calls_made = std::max(calls_made, calls >= bad ? bad + 1 : 0);
    for (int rank = 0; rank < 3; ++rank) std::filesystem::remove_all(folder_of(rank));
  }
}

TEST_F(MirrorTest, EveryRankFailsWhenOneLeavesAtAnyPoint) {
  for (int i = 0; i < 18; ++i) files_.push_back({fmt::format("file{}", i), i % 3, {(i + 1) % 3}, 100});
  for (int last = 0; last < 12; ++last) {
    const auto failures = run_ranks(3, [&](Group& group, Group& /*commits*/) {
      WatchedGroup watched(group, group.rank() == 1 ? leaving_after(last) : WatchedGroup::Hooks());
      write_files(watched, Store::local());
    });
    EXPECT_THAT(failures, Each(HasSubstr("has left"))) << "at exchange " << last;
    for (int rank = 0; rank < 3; ++rank) std::filesystem::remove_all(folder_of(rank));
  }
}

}  // namespace
}  // namespace cairn::test
