// Overwriting an export removes only what Cairn wrote there.
#include <atomic>

#include "manifest/verify.h"
#include "plugins/model_folders.h"
#include "store/file_system.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::Pair;

class Overwrite : public ModelFolders {
 protected:
  Overwrite() {
    write_model("old", {{"1_Pooling/config.json", "{}"}, {"gone/vocab.txt", "old"}});
    write_model("new", {{"model.safetensors", file_with_tensor("w", "up")}, {"1_Pooling/config.json", "[]"}});
  }

  void publish() {
    std::filesystem::remove_all(root_ / "hub");
    convert("old", "hub/out");
    write("hub/out", mine_);
  }

  void expect_the_new_export() {
    EXPECT_THAT(find_damage(FileSystem::local(), root_ / "hub/out", *open("hub/out").manifest()), IsEmpty());
    EXPECT_THAT(diff("new", "hub/out").differences, IsEmpty());
    EXPECT_THAT(names_in(root_ / "hub"), ElementsAre("out"));
  }

  const Texts mine_{{".git/objects/0a", "history"},
                    {"README.md", "card"},
                    {"1_Pooling/notes.txt", "notes"},
                    {"gone/plot.png", "plot"}};
};

TEST_F(Overwrite, KeepsWhatTheUserAddedAndNothingOfTheOldExport) {
  convert("new", "packed");
  for (const bool unpacks : {false, true}) {
    publish();
    std::filesystem::create_directory_symlink(root_ / "old", root_ / "hub/out/data");
    EXPECT_THAT(unpacks ? unpack("packed", "hub/out") : convert("new", "hub/out"), HasSubstr(".git"));
    expect_the_new_export();
    EXPECT_THAT(files_of("hub/out"), AllOf(IsSupersetOf(mine_), testing::SizeIs(mine_.size() + 3)));
    EXPECT_EQ(std::filesystem::read_symlink(root_ / "hub/out/data"), root_ / "old");
  }
}

TEST_F(Overwrite, LeavesAModelCardInPlaceAndSetsOtherClashesAside) {
  publish();
  write("new", {{"README.md", "the source's"}, {"LICENSE", "the source's"}});
  write("hub/out", {{"LICENSE", "mine"}, {"config.json", "edited"}, {"model.safetensors", "decompressed"}});
  EXPECT_THAT(convert("new", "hub/out"),
              AllOf(HasSubstr("README.md is not carried over"), HasSubstr("kept as config.json.kept")));
  expect_the_new_export();
  const Texts kept{{"README.md", "card"},
                   {"LICENSE.kept", "mine"},
                   {"config.json.kept", "edited"},
                   {"model.safetensors.kept", "decompressed"}};
  EXPECT_THAT(files_of("hub/out"), IsSupersetOf(kept));
  EXPECT_FALSE(std::filesystem::exists(root_ / "hub/out/model.safetensors"));
}

TEST_F(Overwrite, KeepsEverythingWhereTheOldManifestCannotSayWhoseItIs) {
  publish();
  flip_byte(root_ / "hub/out/cairn.json", 100);
  convert("new", "hub/out");
  expect_the_new_export();
  EXPECT_THAT(files_of("hub/out"), AllOf(IsSupersetOf(mine_), Contains(Pair("gone/vocab.txt", "old"))));
}

TEST_F(Overwrite, LosesNothingWhereverItIsKilled) {
  int kills = 0;
  for (bool killed = true; killed; ++kills) {
    publish();
    // A kill between two calls that change nothing is the same as one at the next change.
    std::atomic<int> changes = 0;
    FaultyFileSystem dying([&](std::string_view operation, const Path& /*path*/) {
      if (operation == "rename" || operation == "remove" || operation == "make_folder" || operation == "create")
        ++changes;
      if (changes > kills) throw Error(Error::Kind::io, "killed");
    });
    log_of([&] {
      failure_of([&] {
        Checkpoint source = open("new");
        Plugin plugin = exporter();
        cairn::convert(dying, plugins_, source, plugin, 1, {root_ / "hub/out", true});
      });
    });
    killed = changes > kills;

    // Another command clears away what the dead one left, before the user tries again.
    convert("old", "hub/other");
    std::filesystem::remove_all(root_ / "hub/other");
    convert("new", "hub/out");
    SCOPED_TRACE(kills);
    expect_the_new_export();
    ASSERT_THAT(files_of("hub/out"), AllOf(IsSupersetOf(mine_), testing::SizeIs(mine_.size() + 3)));
  }
  EXPECT_GT(kills, 15);
}

}  // namespace
}  // namespace cairn::test
