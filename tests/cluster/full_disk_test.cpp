// A filesystem that really has no room left.
#include <sched.h>
#include <sys/mount.h>

#include <cstring>

#include "end_to_end/fixture.h"

namespace cairn::test {
namespace {

/// A small tmpfs as "disk", which only this process and its children see.
class FullDiskTest : public TrainingTest {
 protected:
  void SetUp() override {
    create_directory(disk_);
    if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount("tmpfs", disk_.c_str(), "tmpfs", 0, "size=4m") != 0) {
      GTEST_SKIP() << "cannot mount a tmpfs in a private namespace: " << std::strerror(errno);
    }
  }

  void TearDown() override {
    if (!IsSkipped()) umount2(disk_.c_str(), MNT_DETACH);
  }

  void fill_up_to(uintmax_t room) const {
    write_file(disk_ / "ballast", std::string(space(disk_).available - room, 'x'));
  }

  std::filesystem::path disk_ = folder_ / "disk";
};

TEST_F(FullDiskTest, KeepsTheOldCheckpointAndSavesThatStepAgainOnceThereIsRoom) {
  using testing::AllOf;
  using testing::ElementsAre;
  const Settings settings{"train.strategy=zero1", "checkpoint.state.keep.last=1"};
  const auto until = [&](const std::string& dir, int64_t step) { return train({dir, 2, settings, step}); };
  ASSERT_THAT(until("disk/run", 4), Succeeds());

  // Enough to start and to begin writing, and a small part of a checkpoint.
  constexpr uintmax_t kRoom = 32768;
  fill_up_to(kRoom);
  EXPECT_THAT(until("disk/run", 9), AllOf(ExitsWith(1), Logs("could not save step 8"), Logs("No space left")));
  EXPECT_THAT(names_in(disk_ / "run/state"), ElementsAre("latest", "step-4"));
  EXPECT_EQ(space(disk_).available, kRoom);

  // With not a byte to spare, even starting may fail, but it costs nothing.
  remove(disk_ / "ballast");
  fill_up_to(0);
  EXPECT_THAT(until("disk/run", 9), AllOf(testing::Not(Succeeds()), Logs("No space left")));

  remove(disk_ / "ballast");
  EXPECT_THAT(until("disk/run", 8), AllOf(Succeeds(), Logs("at step 4")));
  EXPECT_THAT(names_in(disk_ / "run/state"), ElementsAre("latest", "step-8"));
  ASSERT_THAT(until("straight", 8), Succeeds());
  EXPECT_THAT(cairn({"diff", "disk/run/state/step-8", "straight/state/step-8"}), Succeeds());
  EXPECT_EQ(metrics("disk/run"), metrics("straight"));
}

}  // namespace
}  // namespace cairn::test
