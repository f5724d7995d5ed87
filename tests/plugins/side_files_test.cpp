// Each file beside a model's weights is carried over, or named.
#include <sys/stat.h>

#include "cairn/limits.hpp"
#include "checkpoint/edits.h"
#include "manifest/verify.h"
#include "plugins/model_folders.h"
#include "store/file_system.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::Not;
using testing::StartsWith;

using SideFiles = ModelFolders;

const Texts kBrought{{"modules.json", "[]"},
                     {"1_Pooling/config.json", "{}"},
                     {"2_Dense/model.safetensors", file_with_tensor("dense")},
                     {"adapter_model.safetensors", file_with_tensor("lora", "ok", "F8_E8M0")},
                     {"additional_chat_templates/tools.jinja", "{{ tools }}"},
                     {"code/of/the/model/é 1.py", ""},
                     {"LICENSE", "terms"}};

TEST_F(SideFiles, AllGoThroughEveryFormatAndBack) {
  write_model("in", kBrought);
  for (const char* format : {"hf_export", "ddp_full", "zero_sharded"}) {
    EXPECT_EQ(convert("in", "between", {}, format), "");
    EXPECT_EQ(convert("between", "packed"), "");
    EXPECT_EQ(unpack("packed", "out"), "");
    EXPECT_THAT(files_of("out"), AllOf(IsSupersetOf(kBrought), testing::SizeIs(kBrought.size() + 2))) << format;
    EXPECT_TRUE(diff("in", "out").identical());
  }
}

TEST_F(SideFiles, WhatDoesNotBelongIsNamedAndFailsNothing) {
  write_model("in", {{"pytorch_model.bin", "x"},
                     {"model.fp16.safetensors", "x"},
                     {"onnx/model.onnx", "x"},
                     {"optimizer.pt", "x"},
                     {".git/HEAD", "x"},
                     {"docs/.secret", "x"},
                     {"checkpoint-500/config.json", "x"},
                     {"run/cairn-run.json", "x"},
                     {"cairn/notes", "x"},
                     {"a/b/c/d/e/f/g/h/i/deep", "x"},
                     {"latin-\xe9", "x"},
                     {"data.csv", ""}});
  fs::resize_file(root_ / "in/data.csv", kMaxWholeFileSize + 1);
  fs::create_symlink("gone", root_ / "in/tokenizer.json");
  fs::create_symlink("loop", root_ / "in/loop");
  fs::create_directory_symlink(".", root_ / "in/again");
  fs::create_directory(root_ / "in/2_Normalize");
  ASSERT_EQ(mkfifo((root_ / "in/pipe").c_str(), 0600), 0);

  const std::string log = convert("in", "out");
  EXPECT_THAT(keys_of(files_of("out")), ElementsAre("config.json", "model.safetensors.zst"));
  for (const char* line : {"hidden: .git/, docs/.secret", "of their own: checkpoint-500/, run/",
                           R"(unreadable: latin-\xe9, loop, pipe, tokenizer.json)", "twice: again/, a/b/c/d/e/f/g/h/i/",
                           "empty folders: 2_Normalize/", "trainer's state: optimizer.pt",
                           "weights: model.fp16.safetensors, onnx/model.onnx, pytorch_model.bin",
                           "in all (copy them by hand): data.csv", "model (copy them by hand): cairn/notes"}) {
    EXPECT_THAT(log, HasSubstr(line));
  }
}

TEST_F(SideFiles, OneThatCannotBeOpenedIsNamed) {
  write_model("in", {{"closed.txt", "x"}, {"shut/file", "x"}});
  FaultyFileSystem storage([](std::string_view operation, const Path& path) {
    const bool denied =
        operation == "open" ? path.filename() == "closed.txt" : operation == "list" && path.filename() == "shut";
    if (denied) throw Error(Error::Kind::io, "Permission denied");
  });
  EXPECT_THAT(log_of([&] {
                Checkpoint source(storage, plugins_, root_ / "in");
                Plugin plugin = exporter();
                cairn::convert(storage, plugins_, source, plugin, 1, {root_ / "out"});
              }),
              HasSubstr("unreadable: shut/, closed.txt"));
}

TEST_F(SideFiles, ThoseAddedToAnExportAreCarriedOrNamed) {
  write_model("in");
  convert("in", "export");
  const Texts added{{"README.md", "card"}, {"1_Pooling/config.json", "{}"}, {"empty", ""}};
  write("export", added);
  write("export", {{".gitattributes", ""}, {"model.safetensors", "stale"}});
  for (const std::string& log : {convert("export", "converted"), unpack("export", "unpacked")}) {
    EXPECT_THAT(log, AllOf(HasSubstr("hidden: .gitattributes"), HasSubstr("weights: model.safetensors"),
                           Not(HasSubstr("README")), Not(HasSubstr("empty"))));
  }
  EXPECT_THAT(files_of("converted"), IsSupersetOf(added));
  EXPECT_THAT(files_of("unpacked"), IsSupersetOf(added));
  EXPECT_TRUE(diff("in", "unpacked").identical());
}

TEST_F(SideFiles, OfSeveralModelsStayInTheirFoldersAndTheRestAreNamed) {
  write_model("in/actor", {{"1_Pooling/config.json", "{}"}});
  write_model("in/critic");
  write("in", {{"README.md", "card"}, {"vae/encoder.safetensors", file_with_tensor("w")}});
  EXPECT_THAT(convert("in", "out"), HasSubstr("README.md, vae/encoder.safetensors"));
  EXPECT_EQ(files_of("out").at("actor/1_Pooling/config.json"), "{}");
  EXPECT_FALSE(diff("in", "out", true).identical());
}

TEST_F(SideFiles, ABaseModelGivesAllItsOwnAndATokenizerIsReplacedAsAWhole) {
  write_model("in", {{"LICENSE", "mine"}, {"normalizer.json", "old"}, {"additional_chat_templates/a.jinja", "old"}});
  write_model("base", {{"LICENSE", "base"}, {"1_Pooling/config.json", "{}"}, {"tuned.safetensors", "weights"}});
  write("words", {{"spm.model", "new"}, {"notes.txt", ""}});
  const std::string log =
      convert("in", "out", {{"base_model", (root_ / "base").string()}, {"tokenizer", (root_ / "words").string()}});
  EXPECT_THAT(keys_of(files_of("out")),
              ElementsAre("1_Pooling/config.json", "LICENSE", "config.json", "model.safetensors.zst", "spm.model"));
  EXPECT_EQ(files_of("out").at("LICENSE"), "mine");
  EXPECT_THAT(log, AllOf(HasSubstr("base: tuned.safetensors"), HasSubstr("words: notes.txt"),
                         HasSubstr("'default': additional_chat_templates/a.jinja, normalizer.json")));
}

TEST_F(SideFiles, AllThatABaseModelChangesIsNamedAndTheModelLosesNoFileThatTheBaseLacks) {
  const Texts own{{"added_tokens.json", "own"}, {"chat_template.jinja", "own"}, {"normalizer.json", "own"}};
  write_model("in", own);
  write("in", {{"tokenizer.json", "own"}, {"vocab.txt", "own"}});
  write_model("base", {{"tokenizer.json", "base"},
                       {"modules.json", "[]"},
                       {"adapter_config.json", "{}"},
                       {"onnx/model.onnx", "x"},
                       {"optimizer.pt", "x"}});
  Options options{{"delta", "base_model"}, {"base_model", (root_ / "base").string()}};
  EXPECT_THAT(convert("in", "out", options),
              AllOf(HasSubstr("base: modules.json\n"), HasSubstr("base: tokenizer.json. To keep"),
                    HasSubstr("base: replaced/vocab.txt."),
                    HasSubstr("base: adapter_config.json, onnx/model.onnx, optimizer.pt\n")));
  const Texts others{{"tokenizer.json", "base"}, {"replaced/vocab.txt", "own"}, {"modules.json", "[]"}};
  EXPECT_THAT(files_of("out"), AllOf(IsSupersetOf(own), IsSupersetOf(others), testing::SizeIs(8)));

  options["tokenizer"] = (root_ / "in").string();
  EXPECT_THAT(convert("in", "out", options), Not(HasSubstr("replace")));
  EXPECT_EQ(files_of("out").at("tokenizer.json"), "own");
  EXPECT_EQ(files_of("out").at("vocab.txt"), "own");
}

TEST_F(SideFiles, WhatABaseModelAddsIsNamedOnceHoweverOftenItIsSaved) {
  write_model("in");
  write_model("base", {{"modules.json", "[]"}});
  Checkpoint source = open("in");
  Plugin plugin = exporter({{"base_model", (root_ / "base").string()}});
  const auto save = [&] { cairn::convert(FileSystem::local(), plugins_, source, plugin, 1, {root_ / "out", true}); };
  EXPECT_THAT(log_of(save), HasSubstr("modules.json"));
  EXPECT_EQ(log_of(save), "");
}

TEST_F(SideFiles, ThoseThatAnOverwriteSetAsideAreNamedAndNotCarried) {
  write_model("in");
  convert("in", "export");
  write("export", {{"config.json.kept", "edited"}, {"config.json.kept-2", "again"}});
  for (const std::string& log : {convert("export", "converted"), unpack("export", "unpacked")}) {
    EXPECT_THAT(log, HasSubstr("(rename them to take them): config.json.kept, config.json.kept-2"));
  }
  for (const char* out : {"converted", "unpacked"}) EXPECT_THAT(files_of(out), testing::SizeIs(2));
  fs::rename(root_ / "export/config.json.kept", root_ / "export/old.json");
  unpack("export", "unpacked");
  EXPECT_EQ(files_of("unpacked").at("old.json"), "edited");
}

// ---- Links --------------------------------------------------------------------------------------

TEST_F(SideFiles, LinkedWeightsAndConfigAreReadButOtherLinksOnlyOnRequest) {
  write("disk", {{"config.json", kToyConfig},
                 {"model.safetensors.index.json", R"({"weight_map": {"w": "part.safetensors"}})"},
                 {"part.safetensors", file_with_tensor("w")},
                 {"tokenizer.json", "private"},
                 {"head.safetensors", "private"},
                 {"other.index.json", R"({"key": "private"})"},
                 {"1_Pooling/config.json", R"({"auths": "private"})"}});
  fs::create_directory(root_ / "in");
  for (const std::string& name : names_in(root_ / "disk"))
    fs::create_symlink(root_ / "disk" / name, root_ / "in" / name);

  for (const std::string& log : {convert("in", "converted"), unpack("in", "unpacked")}) {
    EXPECT_THAT(log, AllOf(HasSubstr("--follow-links"),
                           HasSubstr(": 1_Pooling/, head.safetensors, other.index.json, tokenizer.json")));
  }
  for (const char* out : {"converted", "unpacked"}) {
    EXPECT_THAT(files_of(out), testing::Each(testing::Pair(testing::_, Not(HasSubstr("private")))));
    EXPECT_THAT(files_of(out).at("config.json"), HasSubstr("toy"));
    EXPECT_THAT(diff("in", out).differences, IsEmpty());
  }

  EXPECT_EQ(convert("in", "all", {}, "hf_export", OutsideLinks::all), "");
  EXPECT_EQ(files_of("all").at("tokenizer.json"), "private");
  EXPECT_TRUE(diff("in", "all").identical());
}

TEST_F(SideFiles, LinksToHiddenFilesAreLeftOutUnlessThoseAreInAContentStore) {
  write_model("in", {{".git/config", "private"},
                     {".env", "private"},
                     {".git/annex/objects/0a/key", "annexed"},
                     {".dvc/cache/files/md5/0a", "cached"}});
  const Texts links{{"notes.txt", ".git/config"},
                    {"assets", ".git"},
                    {"chained", "notes.txt"},
                    {"env", ".env"},
                    {"store", ".dvc/cache/files"},
                    {"vocab.txt", ".git/annex/objects/0a/key"},
                    {"merges.txt", ".dvc/cache/files/md5/0a"}};
  for (const auto& [name, target] : links) fs::create_symlink(target, root_ / "in" / name);
  for (const std::string& log : {convert("in", "converted"), unpack("in", "unpacked")}) {
    EXPECT_THAT(log, HasSubstr("`cp -rL`): assets/, chained, env, notes.txt, store/"));
  }
  for (const char* out : {"converted", "unpacked"}) {
    EXPECT_THAT(keys_of(files_of(out)), ElementsAre("config.json", "merges.txt", StartsWith("model."), "vocab.txt"));
  }
  convert("in", "all", {}, "hf_export", OutsideLinks::all);
  EXPECT_EQ(files_of("all").at("notes.txt"), "private");
}

TEST_F(SideFiles, LinkedTensorFilesThatAreNotTheWeightsAreLeftOut) {
  write("private", {{"m.safetensors", file_with_tensor("secret")}});
  write_model("plain");
  write_model("in", {{"2_Dense/config.json", "{}"}});
  for (const char* name : {"extra.safetensors", "model.fp16.safetensors", "2_Dense/model.safetensors"}) {
    fs::create_symlink(root_ / "private/m.safetensors", root_ / "in" / name);
  }
  for (const std::string& log : {convert("in", "converted"), unpack("in", "unpacked"),
                                 convert("plain", "based", {{"base_model", (root_ / "in").string()}})}) {
    EXPECT_THAT(log, HasSubstr("extra.safetensors, model.fp16.safetensors, 2_Dense/model.safetensors"));
  }
  for (const char* out : {"converted", "unpacked", "based"}) {
    EXPECT_THAT(keys_of(files_of(out)),
                ElementsAre("2_Dense/config.json", "config.json", StartsWith("model.safetensors")));
  }
}

TEST_F(SideFiles, TheLinkedWeightsOfSeveralModelsAreRead) {
  write("disk", {{"weights", file_with_tensor("w")}});
  for (const std::string folder : {"in/actor", "in/critic"}) {
    write(folder, {{"config.json", kToyConfig}});
    fs::create_symlink(root_ / "disk/weights", root_ / folder / "model.safetensors");
  }
  EXPECT_EQ(unpack("in", "out"), "");
  EXPECT_EQ(open("out").catalog().size(), 2U);
}

TEST_F(SideFiles, TheAdviceForLinksInAFolderThatAnOptionNamesWorks) {
  write_model("in");
  write("disk", {{"tokenizer.json", "linked"}});
  write_model("words", {{"vocab.txt", ""}});
  fs::create_symlink(root_ / "disk/tokenizer.json", root_ / "words/tokenizer.json");
  fs::copy(root_ / "words", root_ / "copy");
  for (const char* option : {"tokenizer", "base_model"}) {
    EXPECT_THAT(convert("in", "out", {{option, (root_ / "words").string()}}),
                AllOf(HasSubstr("not taken: tokenizer.json"), HasSubstr("cp -rL"), Not(HasSubstr("--follow-links"))));
    convert("in", "out", {{option, (root_ / "copy").string()}});
    EXPECT_EQ(files_of("out").at("tokenizer.json"), "linked");
  }
}

TEST_F(SideFiles, ALinkedConfigThatIsNoModelsIsLeftOut) {
  write("in", {{"model.safetensors", file_with_tensor("w")}});
  write("docker", {{"config.json", R"({"auths": {"model_type": "private"}})"}});
  fs::create_symlink(root_ / "docker/config.json", root_ / "in/config.json");
  EXPECT_THAT(convert("in", "out"), HasSubstr("`cp -rL`): config.json"));
  EXPECT_THAT(keys_of(files_of("out")), ElementsAre("model.safetensors.zst"));
}

// ---- Edits --------------------------------------------------------------------------------------

TEST_F(SideFiles, AnEditIsNamedAndCanBeAccepted) {
  write_model("in", {{"my notes", "a"}, {"LICENSE", "terms"}, {"vocab.txt", "a"}});
  convert("in", "export");
  write("export", {{"config.json", R"({"model_type": "edited"})"}, {"my notes", "b"}});
  fs::remove(root_ / "export/LICENSE");
  const auto advises = AllOf(StartsWith("damaged"), HasSubstr("export/config.json"), HasSubstr("changed after"),
                             HasSubstr("export --accept LICENSE --accept config.json --accept 'my notes'`"));
  Checkpoint edited = open("export");
  Plugin plugin = exporter();
  EXPECT_THAT(failure_of([&] { cairn::unpack(FileSystem::local(), edited, {root_ / "out"}); }), advises);
  EXPECT_THAT(failure_of([&] { cairn::convert(FileSystem::local(), plugins_, edited, plugin, 1, {root_ / "out"}); }),
              advises);
  EXPECT_THAT(failure_of([&] { read_side_files(edited); }), HasSubstr("--accept LICENSE"));

  accept_edits(FileSystem::local(), edited, {"LICENSE", "config.json", "my notes"});
  EXPECT_THAT(find_damage(FileSystem::local(), root_ / "export", *open("export").manifest()), IsEmpty());
  unpack("export", "out");
  EXPECT_THAT(keys_of(files_of("out")), ElementsAre("config.json", "model.safetensors", "my notes", "vocab.txt"));
  EXPECT_THAT(files_of("out").at("config.json"), HasSubstr("edited"));
}

TEST_F(SideFiles, NeitherWeightsNorALinkOutsideCanBeAccepted) {
  write_model("in", {{"vocab.txt", "a"}});
  convert("in", "export", {{"compression", "none"}});
  const std::string manifest = read_file(root_ / "export/cairn.json");
  write("export", {{"config.json", "{}"}});
  fs::remove(root_ / "export/vocab.txt");
  fs::create_symlink(root_ / "in/vocab.txt", root_ / "export/vocab.txt");
  for (const char* file : {"model.safetensors", "../in/config.json", "vocab.txt"}) {
    EXPECT_THAT(failure_of([&] { accept_edits(FileSystem::local(), open("export"), {"config.json", file}); }),
                AllOf(StartsWith("usage"), HasSubstr(file)));
  }
  EXPECT_EQ(read_file(root_ / "export/cairn.json"), manifest);
}

}  // namespace
}  // namespace cairn::test
