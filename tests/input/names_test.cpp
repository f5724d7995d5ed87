// No name in a checkpoint can reach a file outside it, load code, or send control characters to a terminal.
#include <gmock/gmock.h>

#include "base/text.h"
#include "convert/convert.h"
#include "input/forged.h"
#include "manifest/verify.h"
#include "plugin_api/libraries.h"
#include "store/file_system.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

const std::vector<std::string> kWaysOut{"../secret", "/secret", "a/../../secret", "./a", "a\\u0000/b", ""};

TEST(Names, AManifestNamesNoFileOrModelOutside) {
  for (const std::string& name : kWaysOut) {
    const Forged file;
    file.edit("default/index.json", name);
    EXPECT_THAT(failure_to_load(file.path()), AllOf(StartsWith("damaged"), HasSubstr("outside the checkpoint")));
    const Forged model;
    model.edit(R"("model":"default")", R"("model":")" + name + '"');
    EXPECT_THAT(failure_to_load(model.path()), AllOf(StartsWith("damaged"), HasSubstr("a model with a bad name")));
  }
}

TEST(Names, AnIndexNamesNoFileOutside) {
  for (const std::string& name : kWaysOut) {
    const Folder folder(Texts{{"secret", file_with_tensor("w")},
                              {"model/model.safetensors.index.json", R"({"weight_map": {"w": ")" + name + "\"}}"}});
    EXPECT_THAT(failure_to_load(folder / "model"), HasSubstr("not a plain path inside its folder")) << name;
  }
}

TEST(Names, ATensorsNameIsNeverAPath) {
  for (const char* format : {"ddp_full", "zero_sharded", "hf_export"}) {
    const Folder folder(Texts{{"in/model.safetensors", file_with_tensor("../../escaped")}});
    PluginPath plugins;
    Checkpoint source(FileSystem::local(), plugins, folder / "in");
    Plugin plugin = plugin_of(format);
    convert(FileSystem::local(), plugins, source, plugin, 1, {folder / "out"});
    EXPECT_EQ(failure_to_load(folder / "out"), "");
    EXPECT_THAT(folder.names(), testing::Each(testing::Not(HasSubstr("escaped"))));
  }
}

TEST(Names, AManifestsPluginIsNeverAPathNorLookedForInTheCheckpoint) {
  const Path library = kStartingPoints / file_of("template");
  for (const std::string& name : {library.string(), std::string("x/../libcairn_ddp_full"), std::string("a\\u0000")}) {
    const Forged folder;
    folder.edit("ddp_full", name);
    EXPECT_THAT(failure_to_load(folder.path()), HasSubstr("is no plugin name"));
  }
  const Forged folder;
  fs::copy_file(library, folder / file_of("template"));
  folder.edit("ddp_full", "template");
  EXPECT_THAT(failure_to_load(folder.path()), HasSubstr("there is no plugin 'template'"));
}

std::vector<Attachment> side_files_in(const Path& folder) {
  PluginPath plugins;
  return read_side_files(Checkpoint(FileSystem::local(), plugins, folder));
}

TEST(Links, LeadOutsideToWeightsButNotToWhatOnlyHasTheirName) {
  const Folder folder(Texts{{"weights", file_with_tensor("w")}, {"model/config.json", "{}"}});
  fs::create_symlink("../weights", folder / "model/model.safetensors");
  EXPECT_EQ(failure_to_load(folder / "model"), "");
  write_file(folder / "weights", "a private key");
  EXPECT_THAT(failure_to_load(folder / "model"), AllOf(StartsWith("damaged"), HasSubstr("not a safetensors file")));
}

TEST(Links, AnIndexCannotHaveJustAnyFileOutsideRead) {
  const Folder folder(Texts{{"private", file_with_tensor("w")},
                            {"model/model.safetensors.index.json", R"({"weight_map": {"w": "shard"}})"}});
  fs::create_symlink("../private", folder / "model/shard");
  EXPECT_THAT(failure_to_load(folder / "model"), AllOf(StartsWith("usage"), HasSubstr("outside its folder")));
}

TEST(Links, ThoseOfACheckpointLeadAnywhereButOnlyToWhatItsChecksumsDescribe) {
  const std::string tensors = "default/model-00001-of-00001.safetensors";
  for (const std::string name : {"cairn.json", "default", "default/model-00001-of-00001.safetensors"}) {
    const Forged checkpoint;
    const Folder elsewhere;
    fs::rename(checkpoint / name, elsewhere / "moved");
    fs::create_symlink(elsewhere / "moved", checkpoint / name);
    FileSystem& storage = FileSystem::local();
    const auto damage = [&] {
      return find_damage(storage, checkpoint.path(), read_manifest(storage, checkpoint.path()));
    };
    EXPECT_EQ(failure_to_load(checkpoint.path()), "");
    EXPECT_THAT(damage(), testing::IsEmpty());

    flip_byte(checkpoint / tensors, 4096);
    EXPECT_THAT(failure_to_load(checkpoint.path()), StartsWith("damaged"));
    EXPECT_THAT(damage(), testing::ElementsAre(HasSubstr(tensors)));
  }
}

TEST(Links, MayStayInsideOrLeadToTheFolder) {
  const Folder folder(Texts{{"model/.git/annex/0a1b", file_with_tensor("w")}});
  fs::create_symlink(".git/annex/0a1b", folder / "model/model.safetensors");
  fs::create_symlink("model", folder / "latest");
  EXPECT_EQ(failure_to_load(folder / "latest"), "");
}

TEST(Links, InTheHubsCacheLeadToItsBlobsAndNoFurther) {
  const Folder home(
      Texts{{"hub/models--a/blobs/own", "{}"}, {"hub/blobs/0a/0a1b", file_with_tensor("w")}, {"token", ""}});
  const Path snapshot = home / "hub/models--a/snapshots/c0ffee/text_encoder";
  fs::create_directories(snapshot);
  fs::create_symlink("../../blobs/0a/0a1b", home / "hub/models--a/blobs/shared");
  fs::create_symlink("../../../blobs/shared", snapshot / "model.safetensors");
  fs::create_symlink("../../../blobs/own", snapshot / "config.json");
  EXPECT_EQ(failure_to_load(snapshot), "");

  fs::create_symlink(home / "token", home / "hub/models--a/blobs/forged");
  fs::create_symlink("../../../blobs/forged", snapshot / "tokenizer.json");
  EXPECT_THAT(side_files_in(snapshot), testing::ElementsAre(testing::Field(&Attachment::name, "config.json")));
}

TEST(Printable, EscapesWhatATerminalActsOnAndKeepsOtherText) {
  EXPECT_EQ(printable("é 重み \\ 🙂"), "é 重み \\ 🙂");
  EXPECT_EQ(printable(std::string("\x1b[2J\r\n\0\x7f", 8)), R"(\x1b[2J\x0d\x0a\x00\x7f)");
  EXPECT_EQ(printable("\xc2\x9b \x9b \xc3"), R"(\xc2\x9b \x9b \xc3)");
  EXPECT_EQ(printable(std::string{'\xe2', '\x80', '\xae'}), R"(\xe2\x80\xae)");
  EXPECT_EQ(printable("\u061c\u200e\u200f"), R"(\xd8\x9c\xe2\x80\x8e\xe2\x80\x8f)");
  EXPECT_EQ(printable_lines("a\n\tb\n"), "a\n\\x09b\n");
}

TEST(Printable, IsWhatAnErrorSaysOfAName) {
  const std::string name = R"(a\u001b[2J\nb)";
  const Folder from_plugin(Texts{{"model.safetensors", safetensors_bytes("{\"" + name + "\":1}")}});
  const Forged from_host;
  from_host.edit(R"("name":"w")", R"("name":")" + name + R"(","tied_to":"absent")");
  for (const Path& folder : {from_plugin.path(), from_host.path()}) {
    EXPECT_THAT(failure_to_load(folder), HasSubstr(R"(a\x1b[2J\x0ab)"));
  }
}

}  // namespace
}  // namespace cairn::test
