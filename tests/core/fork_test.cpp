// What a forked child, such as a data loader's worker, must not take along.
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "core/plain_job.h"
#include "save/staging.h"
#include "store/file_system.h"

namespace cairn::test {
namespace {

/// A child that does nothing until this is destroyed, even if its parent has died.
class IdleWorker {
 public:
  IdleWorker() {
    if (pipe(pipe_.data()) != 0) throw std::runtime_error("no pipe");
  }
  IdleWorker(const IdleWorker&) = delete;
  IdleWorker& operator=(const IdleWorker&) = delete;
  ~IdleWorker() {
    for (const int end : pipe_) close(end);
    if (pid_ > 0) waitpid(pid_, nullptr, 0);
  }

  /// Returns once the child is running. Gives its pid.
  pid_t start() {
    std::array<int, 2> started{};
    if (pipe(started.data()) != 0) return -1;
    pid_ = fork();
    close(started[1]);
    char byte = 0;
    if (pid_ == 0) {
      close(pipe_[1]);
      _exit(static_cast<int>(read(pipe_[0], &byte, 1)));
    }
    const bool has_started = read(started[0], &byte, 1) == 0;
    close(started[0]);
    return has_started ? pid_ : -1;
  }

 private:
  std::array<int, 2> pipe_{};
  pid_t pid_ = 0;
};

/// Whether `check` holds in a forked child.
bool holds_in_a_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) _exit(check() ? 0 : 1);
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

std::vector<std::string> files_open_in(pid_t process) {
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/" + std::to_string(process) + "/fd")) {
    files.push_back(std::filesystem::read_symlink(entry));
  }
  return files;
}

TEST(Fork, AWorkerHasNoneOfTheRunsFilesOpenAndItsParentKeepsTheLock) {
  const TemporaryFolder folder;
  const Config config{.dir = folder / "run", .streams = {stream_of("a", "zero_sharded")}};
  const auto in_the_run = testing::Contains(testing::HasSubstr(folder.path().filename()));
  IdleWorker worker;
  {
    const PlainJob job(config);
    const auto being_written = FileSystem::local().create(folder / "run/shard", Access::direct);
    EXPECT_THAT(files_open_in(getpid()), in_the_run);
    EXPECT_THAT(files_open_in(worker.start()), testing::Not(in_the_run));
    EXPECT_THROW(PlainJob(config, {.patience = 0}), Error);
  }
  EXPECT_NO_THROW(PlainJob(config, {.patience = 0}));
}

TEST(Fork, ALockDiesWithItsHolderThoughAWorkerLivesOn) {
  const TemporaryFolder folder;
  IdleWorker worker;
  // It ends as a killed job does, with no destructor.
  ASSERT_TRUE(holds_in_a_child(
      [&] { return FileSystem::local().try_lock(folder / "lock").release() != nullptr && worker.start() > 0; }));
  EXPECT_NE(FileSystem::local().try_lock(folder / "lock"), nullptr);
}

TEST(Fork, AChildThatDestroysItsCopyOfALockDoesNotReleaseIt) {
  const TemporaryFolder folder;
  auto lock = FileSystem::local().try_lock(folder / "lock");
  EXPECT_TRUE(holds_in_a_child([&] {
    lock.reset();
    return FileSystem::local().try_lock(folder / "lock") == nullptr;
  }));
}

TEST(Fork, AChildDoesNotInheritTheStagingAreaButCanMakeItsOwn) {
  constexpr size_t kSize = size_t{1} << 22;
  PinnedPages staging;
  staging.reserve(kSize, {});
  *staging.data() = std::byte{7};
  const auto is_mapped = [&] { return msync(staging.data(), kSize, MS_ASYNC) == 0; };
  EXPECT_TRUE(holds_in_a_child([&] { return !is_mapped(); }));
  EXPECT_TRUE(holds_in_a_child([&] {
    staging.reserve(kSize, {});
    return is_mapped() && *staging.data() == std::byte{0};
  }));
  EXPECT_EQ(*staging.data(), std::byte{7});
}

}  // namespace
}  // namespace cairn::test
