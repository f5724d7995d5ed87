// What is cleared away, and what never is, on a real filesystem.
#include "repository/folder/leftovers.h"

#include <gmock/gmock.h>

#include "conformance/faulty_file_system.h"
#include "convert/convert.h"
#include "faults/scene.h"
#include "repository/layout.h"
#include "repository/resolve.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

using testing::Each;
using testing::ElementsAre;

class LeftoversTest : public testing::Test {
 protected:
  LeftoversTest() { require_success(train({})); }

  Errors train(const Stint& stint, FileSystem& storage = FileSystem::local()) {
    return scene_.train([&](int /*rank*/) -> FileSystem& { return storage; }, scene_.config(), stint, ledger_);
  }

  void convert_to(const Path& destination, FileSystem& storage = FileSystem::local()) {
    Checkpoint source(FileSystem::local(), installed_plugins(), saves_ / "step-1");
    Plugin plugin(installed_plugins().load("ddp_full"));
    convert(storage, installed_plugins(), source, plugin, 1, {destination, true});
  }

  /// Runs `meanwhile` once, after a first file has been written.
  static FaultyFileSystem::Hook midway(const std::function<void()>& meanwhile) {
    return [meanwhile, once = std::make_shared<std::once_flag>()](std::string_view operation, const Path& /*path*/) {
      if (operation == "sync") std::call_once(*once, meanwhile);
    };
  }

  TemporaryFolder folder_;
  Scene scene_{"zero_sharded", 1, folder_.path()};
  Path saves_ = scene_.saves();
  Ledger ledger_;
};

TEST_F(LeftoversTest, AStartFreesTheSpaceOfAKilledSaveBeforeItNeedsAny) {
  const Path staging = staging_path(saves_, "killed");
  write_file(staging / "default/model.safetensors", "all the space that was left");
  FaultyFileSystem full([&](std::string_view operation, const Path& /*path*/) {
    const bool needs_space = operation == "create" || operation == "rename" || operation.starts_with("make_");
    if (needs_space && std::filesystem::exists(staging)) throw Error(Error::Kind::io, "No space left on device");
  });
  EXPECT_THAT(train({.job = 2}, full), Each(""));
  EXPECT_THAT(names_in(saves_), ElementsAre("latest", "step-1", "step-2"));
}

TEST_F(LeftoversTest, AStartAlsoCleansStreamsThatTheConfigNoLongerHas) {
  const Path dropped = saves_.parent_path() / "dropped";
  write_file(staging_path(dropped, "killed") / "file", "");
  write_file(dropped / "notes.txt", "mine");
  EXPECT_THAT(train({.job = 2}), Each(""));
  EXPECT_THAT(names_in(dropped), ElementsAre("notes.txt"));
}

TEST_F(LeftoversTest, NeitherPruningNorCleaningFollowsALink) {
  const Path outside = folder_ / "outside";
  convert_to(outside / "checkpoint");
  write_file(staging_path(outside, "live") / "file", "");
  for (const Path& link : {saves_ / "step-0/inner", saves_ / "step-2", saves_ / "alias", trash_path(saves_),
                           staging_path(saves_, "link"), replaced_path(saves_ / "step-1")}) {
    std::filesystem::create_directory_symlink(outside / "checkpoint", link);
  }
  std::filesystem::create_directory_symlink(outside, saves_.parent_path() / "elsewhere");
  EXPECT_THAT(train({.job = 2, .steps = 3}), Each(""));
  EXPECT_THAT(names_in(saves_), ElementsAre("alias", "latest", "step-0", "step-2.moved", "step-3", "step-4"));
  EXPECT_THAT(names_in(saves_ / "step-0"), ElementsAre("inner"));
  EXPECT_THAT(names_in(outside), ElementsAre(".cairn-staging-live", "checkpoint"));
  EXPECT_EQ(load_stamp(FileSystem::local(), outside / "checkpoint"), (Stamp{1, 1}));
}

TEST_F(LeftoversTest, AConversionClearsAwayADeadOnesFilesButNotALiveOnesNorARuns) {
  const Path out = folder_ / "out";
  write_file(staging_path(out, "run") / "file", "");
  std::atomic<bool> dead = false;
  FaultyFileSystem dying([&](std::string_view operation, const Path& /*path*/) {
    if (operation == "sync") dead = true;
    if (dead) throw Error(Error::Kind::io, "killed");
  });
  EXPECT_THAT([&] { convert_to(out / "dead", dying); }, Fails(Error::Kind::io, "killed"));
  ASSERT_THAT(names_in(out), testing::SizeIs(3));

  FaultyFileSystem slow(midway([&] { convert_to(out / "quick"); }));
  convert_to(out / "slow", slow);
  EXPECT_THAT(names_in(out), ElementsAre(".cairn-staging-run", "quick", "slow"));
}

TEST_F(LeftoversTest, AStartLeavesALiveConversionInItsStreamAlone) {
  FaultyFileSystem slow(midway([&] { EXPECT_THAT(train({.job = 2, .saves_at_start = false, .steps = 0}), Each("")); }));
  convert_to(saves_ / "merged", slow);
  EXPECT_THAT(names_in(saves_), ElementsAre("latest", "merged", "step-0", "step-1"));
}

TEST_F(LeftoversTest, AFileThatVanishesFromStagingFailsTheSaveAndReplacesNothing) {
  FaultyFileSystem meddler([](std::string_view operation, const Path& path) {
    if (operation == "sync" && path.filename() == "0.json") std::filesystem::remove(path);
  });
  EXPECT_THAT(train({.job = 2}, meddler), Each(testing::HasSubstr("0.json is not there as rank 0 wrote it")));
  EXPECT_EQ(load_stamp(FileSystem::local(), saves_ / "step-1"), (Stamp{1, 1}));
}

TEST_F(LeftoversTest, AReaderFindsACheckpointThatACrashLeftAside) {
  std::filesystem::rename(saves_ / "step-1", replaced_path(saves_ / "step-1"));
  for (const Path& name : {saves_, saves_ / "step-1"}) {
    EXPECT_EQ(load_stamp(FileSystem::local(), resolve_checkpoint(FileSystem::local(), name)), (Stamp{1, 1}));
  }
}

TEST_F(LeftoversTest, LatestIsRemovedRatherThanLeftBehind) {
  FaultyFileSystem full([](std::string_view operation, const Path& /*path*/) {
    if (operation == "make_link") throw Error(Error::Kind::io, "No space left on device");
  });
  EXPECT_THAT(train({.job = 2}, full), Each(""));
  EXPECT_THAT(names_in(saves_), ElementsAre("step-1", "step-2"));
}

TEST_F(LeftoversTest, ARunFolderMayBeTheRootOfADisk) {
  write_file(saves_.parent_path() / "lost+found/file", "");
  FaultyFileSystem disk([](std::string_view /*operation*/, const Path& path) {
    if (path.parent_path().filename() == "lost+found") throw Error(Error::Kind::io, "Permission denied");
  });
  EXPECT_THAT(train({.job = 2}, disk), Each(""));
}

}  // namespace
}  // namespace cairn::test
