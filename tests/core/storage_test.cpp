#include <gmock/gmock.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <random>

#include "core/plain_job.h"
#include "store/file_system.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

using Kind = Error::Kind;

/// What flock() fails with, as on a filesystem that is not at hand. 0 leaves it to the kernel.
std::atomic<int> flock_error = 0;

std::string noise(size_t size) {
  // Of a prime length, so that no two blocks are alike. Drawing every byte would take longer than the tests do.
  std::string cycle(100'003, '\0');
  std::mt19937 random(size);
  for (char& byte : cycle) byte = static_cast<char>(random());
  std::string bytes;
  bytes.reserve(size);
  while (bytes.size() < size) bytes.append(cycle, 0, size - bytes.size());
  return bytes;
}

std::vector<FileRecord> write_in_pieces(const Path& folder, const std::string& contents, uint64_t expected_size) {
  FolderWriter writer(FileSystem::local(), folder, 0);
  FileWriter& file = writer.create("a/file", expected_size);
  constexpr size_t kPiece = 700'001;
  for (size_t at = 0; at < contents.size(); at += kPiece) {
    file.append(std::as_bytes(std::span(contents).subspan(at, std::min(kPiece, contents.size() - at))));
  }
  file.close();
  return writer.finish();
}

TEST(FileSystem, FilesOfAnyLengthRoundTripWhateverSizeWasExpected) {
  for (const uint64_t size :
       {uint64_t{0}, uint64_t{1}, uint64_t{4096}, kBlockSize + 1, kChunkSize, (6 * kChunkSize) + 5}) {
    const TemporaryFolder folder;
    const std::string contents = noise(size);
    const std::vector<FileRecord> records = write_in_pieces(folder.path(), contents, 2 * kChunkSize);
    EXPECT_TRUE(read_file(folder / "a/file") == contents) << size;
    EXPECT_TRUE(FolderReader(FileSystem::local(), folder.path(), records).read_all("a/file") == contents) << size;
  }
}

TEST(FileSystem, IoThatDirectAccessRefusesIsBuffered) {
  const TemporaryFolder folder;
  const std::string contents = "not aligned in any way";
  FileSystem::local().create(folder / "file", Access::direct)->write(0, std::as_bytes(std::span(contents)));
  std::string tail(100, '\0');
  tail.resize(
      FileSystem::local().open(folder / "file", Access::direct)->read(4, std::as_writable_bytes(std::span(tail))));
  EXPECT_EQ(tail, "aligned in any way");
}

TEST(FileSystem, APartialReadVerifiesJustTheBlocksThatItTouches) {
  const TemporaryFolder folder;
  const std::string contents = noise(4 * kBlockSize);
  const std::vector<FileRecord> records = write_in_pieces(folder.path(), contents, 0);
  flip_byte(folder / "a/file", (2 * kBlockSize) + 7);
  const FolderReader reader(FileSystem::local(), folder.path(), records);
  std::string bytes(20, '\0');
  const std::array<cairn_range, 2> around{{{3 * kBlockSize, 10, &bytes[10]}, {kBlockSize - 5, 10, bytes.data()}}};
  reader.read("a/file", around);
  EXPECT_EQ(bytes, contents.substr(kBlockSize - 5, 10) + contents.substr(3 * kBlockSize, 10));
  const cairn_range inside{(3 * kBlockSize) - 1, 1, bytes.data()};
  EXPECT_THAT([&] { reader.read("a/file", {&inside, 1}); }, Fails(Kind::damaged, "a/file is damaged"));
}

TEST(FileSystem, NoNameReachesOutsideItsFolder) {
  const TemporaryFolder folder;
  write_file(folder / "outside", "text");
  FolderWriter writer(FileSystem::local(), folder / "inner", 0);
  const FolderReader reader(FileSystem::local(), folder / "inner");
  for (const std::string& name :
       {std::string("../outside"), (folder / "outside").string(), std::string("a/../../b"), std::string()}) {
    EXPECT_THAT([&] { writer.create(name, 0); }, Fails(Kind::failed, "inside the checkpoint")) << name;
    EXPECT_THAT([&] { reader.read_all(name); }, Fails(Kind::damaged, "not the name of a file inside")) << name;
  }
}

TEST(FileSystem, RemovingATreeFollowsNoLinks) {
  const TemporaryFolder folder;
  write_file(folder / "precious/file", "text");
  write_file(folder / "doomed/file", "text");
  std::filesystem::create_directory_symlink(folder / "precious", folder / "doomed/link");
  remove_tree(FileSystem::local(), folder / "doomed");
  EXPECT_THAT(names_in(folder.path()), testing::ElementsAre("precious"));
  EXPECT_EQ(read_file(folder / "precious/file"), "text");
}

TEST(FileSystem, SmallReadsGiveTheSameBytesAsWholeBlocksDo) {
  const TemporaryFolder folder;
  const std::string contents = noise(kChunkSize + (2 * kBlockSize) + 5);
  write_file(folder / "file", contents);
  const std::vector<std::pair<uint64_t, uint64_t>> places{
      {1, 2}, {4095, 2}, {5000, kChunkSize + 7}, {6000, 1}, {contents.size() - 1, 1}};
  std::vector<std::string> read(places.size());
  std::vector<cairn_range> ranges;
  for (size_t i = 0; i < places.size(); ++i) {
    read[i].resize(places[i].second);
    ranges.push_back({places[i].first, places[i].second, read[i].data()});
  }
  FolderReader::for_small_reads(FileSystem::local(), folder.path()).read("file", ranges);
  for (size_t i = 0; i < places.size(); ++i)
    EXPECT_TRUE(read[i] == contents.substr(places[i].first, places[i].second)) << i;
}

class FailingLocks : public testing::Test {
 protected:
  ~FailingLocks() override { flock_error = 0; }

  TemporaryFolder folder_;
  Config config_{.dir = folder_ / "run", .streams = {stream_of("a", "ddp_full")}};
};

TEST_F(FailingLocks, AFilesystemWithoutLocksGetsAWarningHoweverItSaysSo) {
  int64_t step = 0;
  for (const int error : {ENOLCK, ENOSYS, EOPNOTSUPP, EINVAL, 524}) {
    flock_error = error;
    testing::internal::CaptureStderr();
    EXPECT_NO_THROW({
      PlainJob job(config_);
      EXPECT_EQ(job.engine.resume().step, step);
      job.train_to(++step);
      job.engine.finish();
    });
    EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("has no locks")) << error;
  }
}

TEST_F(FailingLocks, ALockThatFailsForAnotherReasonIsAnError) {
  flock_error = EIO;
  EXPECT_THAT([&] { FileSystem::local().try_lock(folder_ / "lock"); }, Fails(Kind::io, "cannot lock"));
}

}  // namespace
}  // namespace cairn::test

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's names are reserved ones
extern "C" int flock(int file, int operation) noexcept {
  if (cairn::test::flock_error == 0) return static_cast<int>(syscall(SYS_flock, file, operation));
  errno = cairn::test::flock_error;
  return -1;
}
