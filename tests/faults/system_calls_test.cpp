// Faults below the FileSystem interface. This program's own pread, pwrite and fsync stand in front of the C library's.
#include <gmock/gmock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "faults/sweep.h"
#include "store/file_system.h"

namespace cairn::test {
namespace {

/// While one lives, it is asked before each of those calls. It may lower the count, and gives an errno or 0.
class Interposer {
 public:
  using Rule = std::function<int(std::string_view call, size_t& count)>;

  explicit Interposer(Rule rule) { set(std::move(rule)); }
  Interposer(const Interposer&) = delete;
  Interposer& operator=(const Interposer&) = delete;
  ~Interposer() { set(nullptr); }

  static bool fails(std::string_view call, size_t& count) {
    const std::scoped_lock lock(mutex_);
    const int error = rule_ ? rule_(call, count) : 0;
    if (error != 0) errno = error;
    return error != 0;
  }

 private:
  static void set(Rule rule) {
    const std::scoped_lock lock(mutex_);
    rule_ = std::move(rule);
  }

  static inline std::mutex mutex_;
  static inline Rule rule_;
};

class SystemCalls : public testing::TestWithParam<Scene> {
 protected:
  SystemCalls() { scene_.root = folder_.path(); }

  Errors train(const Stint& stint, Ledger& ledger) const {
    return scene_.train([](int /*rank*/) -> FileSystem& { return FileSystem::local(); }, scene_.config(), stint,
                        ledger);
  }

  void audit(const Ledger& ledger) const { Shelf{scene_.saves()}.audit(FileSystem::local(), ledger.read()); }

  TemporaryFolder folder_;
  Scene scene_ = GetParam();
};

TEST_P(SystemCalls, ShortAndInterruptedTransfersChangeNothing) {
  std::mt19937 random(scene_.ranks);
  std::set<std::string_view> shortened;
  Ledger ledger;
  {
    const Interposer grudging([&](std::string_view call, size_t& count) {
      if (random() % 4 == 0) return EINTR;
      if (count < 2) return 0;
      count = 1 + (random() % (count - 1));
      shortened.insert(call);
      tally("system calls: transfers cut short");
      return 0;
    });
    for (const int job : {1, 2}) require_success(train({.job = job}, ledger));
    audit(ledger);
  }
  audit(ledger);
  EXPECT_THAT(shortened, testing::ElementsAre("pread", "pwrite"));
}

INSTANTIATE_TEST_SUITE_P(, SystemCalls,
                         testing::ValuesIn(scenes({2}, {"ddp_full", "zero_sharded", "export_plain", "export_zstd",
                                                        "export_planes", "delta_of_last_full"})),
                         testing::PrintToStringParamName());

using FailedSystemCall = SystemCalls;

TEST_P(FailedSystemCall, IsReportedWithItsCauseAndLeavesTheOldCheckpoint) {
  const std::vector<std::pair<std::string_view, int>> faults{
      {"pwrite", ENOSPC}, {"pwrite", EIO}, {"pread", EIO}, {"fsync", EIO}, {"fsync", ENOSPC}};
  for (const auto& [failing, error] : faults) {
    int reported = 0;
    for (int before = 0;; ++before) {
      std::filesystem::remove_all(scene_.config().dir);
      Ledger ledger;
      require_success(train({.steps = 0}, ledger));
      int calls = 0;
      Errors errors;
      {
        const Interposer failing_once([&, name = failing, code = error](std::string_view call, size_t& count) {
          if (call != name) return 0;
          // A disk that fills up takes a part first.
          if (calls + 1 == before && count > 1) count /= 2;
          return calls++ == before ? code : 0;
        });
        errors = train({.job = 2, .steps = 0}, ledger);
      }
      audit(ledger);
      if (calls <= before) break;
      tally("system calls: failed");
      if (errors[0].empty()) continue;
      ++reported;
      ASSERT_THAT(errors, testing::Each(testing::HasSubstr(std::strerror(error))));
      ASSERT_EQ(load_stamp(FileSystem::local(), scene_.saves() / "step-0"), (Stamp{1, 0})) << errors[0];
    }
    EXPECT_GT(reported, 3) << failing;
  }
}

INSTANTIATE_TEST_SUITE_P(, FailedSystemCall, testing::Values(Scene{"zero_sharded"}), testing::PrintToStringParamName());

TEST(LocalFile, ASyncThatFailsIsNotTriedAgainAndAWriteOfNothingIsAFullDisk) {
  const TemporaryFolder folder;
  const auto file = FileSystem::local().create(folder / "file", Access::buffered);
  int syncs = 0;
  const Interposer disk([&](std::string_view call, size_t& count) {
    count = 0;
    return call == "fsync" && syncs++ % 2 == 0 ? EIO : 0;
  });
  const auto fails_with = [](int error) {
    return testing::ThrowsMessage<Error>(testing::HasSubstr(std::strerror(error)));
  };
  EXPECT_THAT([&] { file->write(0, std::as_bytes(std::span("text"))); }, fails_with(ENOSPC));
  EXPECT_THAT([&] { file->sync(); }, fails_with(EIO));
  syncs = 0;
  EXPECT_THAT([&] { FileSystem::local().sync_folder(folder.path()); }, fails_with(EIO));
}

}  // namespace
}  // namespace cairn::test

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved ones
extern "C" ssize_t pread(int file, void* bytes, size_t count, off_t offset) {
  return cairn::test::Interposer::fails("pread", count) ? -1 : syscall(SYS_pread64, file, bytes, count, offset);
}

extern "C" ssize_t pwrite(int file, const void* bytes, size_t count, off_t offset) {
  return cairn::test::Interposer::fails("pwrite", count) ? -1 : syscall(SYS_pwrite64, file, bytes, count, offset);
}

/// Syncs nothing: no test here cuts real power, and hundreds of trials would each wait for the disk.
extern "C" int fsync(int /*file*/) {
  size_t count = 0;
  return cairn::test::Interposer::fails("fsync", count) ? -1 : 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
