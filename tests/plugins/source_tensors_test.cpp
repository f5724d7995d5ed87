// Each tensor of a source, and its headers' metadata, is carried over or named, and `diff` overlooks none.
#include "checkpoint/edits.h"
#include "plugins/model_folders.h"
#include "store/file_system.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

using SourceTensors = ModelFolders;

const std::string kTwoShards = R"({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}})";

TEST_F(SourceTensors, TheWeightsThatTheConfigNamesWin) {
  write("new", {{"model.safetensors", file_with_tensors({{"a", "aa"}, {"b", "bb"}})}});
  for (const std::string named : {"tuned.safetensors", "sub/tuned.safetensors", "tuned.safetensors.index.json"}) {
    std::filesystem::remove_all(root_ / "in");
    write_model("in", {{"config.json", R"({"transformers_weights": ")" + named + "\"}"}});
    if (named.ends_with(".json")) {
      write("in", {{named, kTwoShards},
                   {"1.safetensors", file_with_tensor("a", "aa")},
                   {"2.safetensors", file_with_tensor("b", "bb")}});
    } else {
      write("in", {{named, files_of("new").at("model.safetensors")}});
    }
    EXPECT_THAT(convert("in", "converted"), HasSubstr("other copies of the weights: model.safetensors"));
    EXPECT_THAT(unpack("in", "unpacked"), HasSubstr("other copies of the weights: model.safetensors"));
    for (const char* out : {"converted", "unpacked"}) {
      EXPECT_TRUE(diff("new", out).identical()) << named << " " << out;
      EXPECT_THAT(files_of(out).at("config.json"), Not(HasSubstr("transformers_weights")));
    }
  }
}

TEST_F(SourceTensors, BadlyNamedWeightsAreRefusedUntilTheKeyIsRemoved) {
  const Texts reasons{{R"("gone.safetensors")", "gone.safetensors is missing"},
                      {R"("../model.safetensors")", "inside its folder"},
                      {R"("adapter_model.bin")", "neither a .safetensors"},
                      {"7", "neither a .safetensors"},
                      {R"("model.safetensors", "x": Infinity)", "not strict JSON"}};
  for (const auto& [value, reason] : reasons) {
    write_model("in", {{"config.json", R"({"transformers_weights": )" + value + "}"}});
    EXPECT_THAT(failure_of([&] { open("in"); }),
                AllOf(StartsWith("usage"), HasSubstr(reason), HasSubstr("remove that key")));
  }
  write_model("in", {{"config.json", R"({"x": Infinity})"}});
  EXPECT_EQ(open("in").catalog().size(), 1U);
}

TEST_F(SourceTensors, ThoseThatAnIndexOmitsAreReadAsTransformersReadsThem) {
  write("whole", {{"model.safetensors", file_with_tensors({{"a", "aa"}, {"b", "bb"}, {"c", "cc"}, {"d", "dd"}})}});
  write("in", {{"model.safetensors.index.json", kTwoShards},
               {"1.safetensors", file_with_tensors({{"a", "aa"}, {"b", "bb"}, {"c", "cc"}})},
               {"2.safetensors", file_with_tensors({{"b", "bb"}, {"c", "cc"}, {"d", "dd"}})}});
  convert("in", "converted");
  unpack("in", "unpacked");
  for (const char* folder : {"in", "converted", "unpacked"}) EXPECT_TRUE(diff("whole", folder).identical()) << folder;

  write("in", {{"2.safetensors", file_with_tensors({{"b", "bb"}, {"c", "no"}})}});
  EXPECT_THAT(failure_of([&] { open("in"); }), AllOf(StartsWith("usage"), HasSubstr("'c' is in both 1.safetensors")));
}

TEST_F(SourceTensors, ADeltaThatWasMadeWithoutThoseStillFindsItsBase) {
  write("base", {{"model.safetensors.index.json", kTwoShards},
                 {"1.safetensors", file_with_tensor("a")},
                 {"2.safetensors", file_with_tensor("b")}});
  write_model("tuned", {{"model.safetensors", file_with_tensors({{"a", "aa"}, {"b", "bb"}})}});
  convert("tuned", "delta", {{"delta", "base_model"}, {"base_model", (root_ / "base").string()}});
  write("base", {{"2.safetensors", file_with_tensors({{"b", "ok"}, {"unlisted", "ok"}})}});
  EXPECT_TRUE(diff("tuned", "delta").identical());
  write("base", {{"1.safetensors", file_with_tensor("a", "no")}});
  EXPECT_THAT(failure_of([&] { open("delta"); }), HasSubstr("it has other weights"));
}

TEST_F(SourceTensors, AnExportWhoseConfigNamesAddedWeightsIsRefusedUntilOneOfTheTwoIsChosen) {
  write_model("old");
  write_model("tuned", {{"model.safetensors", file_with_tensor("w", "up")}});
  convert("old", "export", {{"compression", "none"}});
  const auto edit_config = [&](const std::string& text) {
    write("export", {{"config.json", text}});
    accept_edits(FileSystem::local(), open("export"), {"config.json"});
  };
  for (const std::string harmless : {"model.safetensors", "tuned.safetensors"}) {
    edit_config(R"({"transformers_weights": ")" + harmless + "\"}");
    EXPECT_TRUE(diff("old", "export").identical());
  }

  write("export", {{"tuned.safetensors", file_with_tensor("w", "up")}});
  const auto refuses = AllOf(StartsWith("usage"), HasSubstr("delete cairn.json"), HasSubstr("--accept config.json"));
  Checkpoint source = open("export");
  Plugin plugin = exporter();
  EXPECT_THAT(failure_of([&] { cairn::convert(FileSystem::local(), plugins_, source, plugin, 1, {root_ / "out"}); }),
              refuses);
  EXPECT_THAT(failure_of([&] { cairn::unpack(FileSystem::local(), source, {root_ / "out"}); }), refuses);
  EXPECT_THAT(failure_of([&] { read_side_files(source); }), refuses);
  EXPECT_THAT(failure_of([&] { diff("old", "export"); }), refuses);

  write("copy", files_of("export"));
  convert("copy", "out");
  EXPECT_TRUE(diff("tuned", "out").identical());
  edit_config(kToyConfig);
  convert("export", "out");
  EXPECT_THAT(diff("old", "out").differences, IsEmpty());
}

TEST_F(SourceTensors, ADeltaThatIgnoredTheWeightsThatItsBaseNamesStillFindsThatBase) {
  write_model("base", {{"other.safetensors", file_with_tensor("w", "no")}});
  write_model("tuned", {{"model.safetensors", file_with_tensor("w", "up")}});
  convert("tuned", "delta", {{"delta", "base_model"}, {"base_model", (root_ / "base").string()}});
  for (const std::string named : {"other.safetensors", "gone.safetensors", "pickle.bin"}) {
    write("base", {{"config.json", R"({"transformers_weights": ")" + named + "\"}"}});
    EXPECT_TRUE(diff("tuned", "delta").identical()) << named;
  }
  write("base", {{"model.safetensors", file_with_tensor("w", "no")}});
  EXPECT_THAT(failure_of([&] { open("delta"); }), HasSubstr("it has other weights"));
}

TEST_F(SourceTensors, ThoseThatTheManifestOfUnpackedShardsOmitsAreReadToo) {
  write("listed", {{"model.safetensors.index.json", kTwoShards},
                   {"1.safetensors", file_with_tensor("a")},
                   {"2.safetensors", file_with_tensor("b")}});
  write("in", files_of("listed"));
  write("in", {{"2.safetensors", file_with_tensors({{"b", "ok"}, {"unlisted", "ok"}})}});
  unpack("listed", "base");
  convert("listed", "delta", {{"delta", "base_model"}, {"base_model", (root_ / "base").string()}});
  // As 1.0 left it: all of the files, and a catalog of what the index lists.
  unpack("in", "whole");
  Manifest manifest = read_manifest(FileSystem::local(), root_ / "whole");
  manifest.catalog = read_manifest(FileSystem::local(), root_ / "base").catalog;
  write("base", files_of("whole"));
  write("base", {{"cairn.json", encode_manifest(manifest)}});

  EXPECT_THAT(diff("listed", "base").differences, ElementsAre(FieldsAre(HasSubstr("unlisted"), "only in the second")));
  convert("base", "converted");
  unpack("base", "unpacked");
  for (const char* out : {"converted", "unpacked"}) EXPECT_TRUE(diff("in", out).identical()) << out;
  EXPECT_TRUE(diff("listed", "delta").identical());
}

TEST_F(SourceTensors, AStaleShardThatWasUnpackedTooIsStillNamed) {
  const std::string stale = "model-00001-of-00002.safetensors";
  write_model("in", {{stale, file_with_tensor("old")}});
  unpack("in", "unpacked");
  EXPECT_THAT(convert("unpacked", "out"), HasSubstr(stale));
  EXPECT_THAT(diff("unpacked", "out").files, ElementsAre(FieldsAre(stale, "only in the first")));
}

TEST_F(SourceTensors, HeaderMetadataGoesThroughEveryFormatIntoEachShard) {
  const std::string metadata = R"({"format":"mlx","rank":"8 \"é\"","long":")" + std::string(5000, 'x') + "\"}";
  write_model("in", {{"model.safetensors", file_with_tensors({{"a", "aa"}, {"b", "bb"}}, metadata)}});
  for (const char* format : {"hf_export", "ddp_full", "zero_sharded"}) {
    EXPECT_EQ(convert("in", "between", {}, format), "");
    EXPECT_EQ(convert("between", "packed", {{"compression", "planes"}, {"max_shard_size", "5000"}}), "");
    unpack("packed", "out");
    const Texts files = files_of("out");
    EXPECT_THAT(keys_of(files), ElementsAre("config.json", "model-00001-of-00002.safetensors",
                                            "model-00002-of-00002.safetensors", "model.safetensors.index.json"));
    for (const char* shard : {"model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"}) {
      EXPECT_THAT(files.at(shard), AllOf(HasSubstr(R"({"format":"mlx",)"), HasSubstr(R"("rank":"8 \"é\"")")));
    }
  }
}

TEST_F(SourceTensors, MetadataThatCannotBeKeptIsNamed) {
  write("in", {{"model.safetensors.index.json",
                R"({"metadata": {"total_size": 4, "author": "me"}, "weight_map": {"a": "1", "b": "2"}})"},
               {"1", file_with_tensors({{"a", "aa"}}, R"({"hash": "one", "same": "x"})")},
               {"2", file_with_tensors({{"b", "bb"}}, R"({"hash": "two", "same": "x", "own": "y"})")}});
  EXPECT_THAT(convert("in", "out", {{"compression", "none"}}),
              AllOf(HasSubstr("index.json are not carried over: author\n"), HasSubstr("in/2 is not carried over"),
                    HasSubstr(": hash\n")));
  EXPECT_THAT(files_of("out").at("model.safetensors"),
              HasSubstr(R"({"format":"pt","hash":"one","own":"y","same":"x"})"));
}

TEST_F(SourceTensors, AnExportNamesTheTensorsAndFilesThatItHasNoPlaceFor) {
  const State state = state_of({}, {{{.name = "w", .shape = {2}}},
                                    {{.name = "w", .slot = "exp_avg", .role = Role::slot, .shape = {2}}},
                                    {{.model = "replay", .name = "seen", .role = Role::other, .shape = {2}}}});
  const Saved saved(plugin_of("ddp_full"), state, {{"replay", "notes.txt", ""}});
  write_file(saved / "cairn.json", encode_manifest(saved.manifest));
  EXPECT_THAT(convert(saved.path(), "out"), AllOf(Not(HasSubstr("exp_avg")), HasSubstr("tensors: replay/seen"),
                                                  HasSubstr("no weights: replay/notes.txt")));
}

// ---- Casts --------------------------------------------------------------------------------------

State with_fp32_islands() {
  return state_of({}, {{{.name = "fc.weight", .dtype = kBfloat16, .shape = {8, 8}}},
                       {{.name = "router.bias", .shape = {4}}},
                       {{.name = "rope.inv_freq", .role = Role::buffer, .shape = {4}}}});
}

std::vector<std::string> left_as_fp32(const Options& options, std::string& log) {
  std::vector<std::string> names;
  log = log_of([&] {
    const Saved saved(exporter(options), with_fp32_islands(), kAttachments);
    for (const TensorInfo& info : saved.manifest.catalog->entries()) {
      if (info.dtype != kFloat32) continue;
      names.push_back(info.name);
      if (info.name != "fc.weight") {
        EXPECT_EQ(Opened(saved).read_whole(info.name), true_bytes(with_fp32_islands(), info.name));
      }
    }
  });
  return names;
}

TEST(Fp32Islands, AreNamedOnceWhenACastRoundsThemAndCanBeKept) {
  std::string log;
  EXPECT_THAT(left_as_fp32({{"dtype", "bf16"}}, log), IsEmpty());
  EXPECT_THAT(log, AllOf(HasSubstr("default/rope.inv_freq, default/router.bias."), HasSubstr("keep_dtype=wider"),
                         HasSubstr("keep_dtype=none")));
  EXPECT_EQ(std::ranges::count(log, '\n'), 1);

  const std::map<std::string, std::vector<std::string>> kept{
      {"wider", {"rope.inv_freq", "router.bias"}},
      {"none", {}},
      {"*.inv_freq", {"rope.inv_freq"}},
      {"router.* , rope.inv_freq", {"rope.inv_freq", "router.bias"}}};
  for (const auto& [option, names] : kept) {
    EXPECT_EQ(left_as_fp32({{"dtype", "bf16"}, {"keep_dtype", option}}, log), names) << option;
    EXPECT_EQ(log, "");
  }
}

TEST(Fp32Islands, AreNotSeenWhereNothingIsRoundedOrAllIsFp32) {
  std::string log;
  EXPECT_THAT(left_as_fp32({{"dtype", "fp32"}}, log), testing::SizeIs(3));
  EXPECT_EQ(log, "");
  EXPECT_EQ(log_of([] { exported({{"dtype", "bf16"}}); }), "");
}

TEST(Fp32Islands, APatternThatMatchesNothingIsRefused) {
  EXPECT_THAT(failure_of([] { exported({{"dtype", "bf16"}, {"keep_dtype", "fc.*,router"}}); }),
              AllOf(StartsWith("usage"), HasSubstr("'router'"), HasSubstr("matches no weight")));
}

// ---- diff ---------------------------------------------------------------------------------------

TEST_F(SourceTensors, DiffReadsATensorWhoseNameDiffersOnlyByAPrefix) {
  write_model("one");
  write_model("two", {{"model.safetensors", file_with_tensors({{"w", "ok"}, {"module.w", "no"}})}});
  EXPECT_FALSE(diff("one", "two").identical());
  EXPECT_FALSE(diff("two", "one").identical());
}

TEST_F(SourceTensors, DiffComparesSideFilesThatHoldTensors) {
  write_model("none", {{"notes.txt", ""}});
  write_model("one", {{"2_Dense/model.safetensors", file_with_tensor("w", "aa")}});
  write_model("two", {{"2_Dense/model.safetensors", file_with_tensor("w", "ab")}});
  convert("one", "stored", {}, "ddp_full");
  for (const bool weights_only : {false, true}) {
    EXPECT_TRUE(diff("one", "stored", weights_only).identical());
    EXPECT_THAT(diff("stored", "two", weights_only).files,
                ElementsAre(FieldsAre("2_Dense/model.safetensors", "the files differ")));
    EXPECT_THAT(diff("none", "two", weights_only).files,
                ElementsAre(FieldsAre("2_Dense/model.safetensors", "only in the second")));
  }
  EXPECT_THAT(diff("none", "one").skipped, ElementsAre("notes.txt", "any header metadata"));
}

TEST_F(SourceTensors, DiffOverlooksNoTensorFileForItsNameOrPlace) {
  const auto differs = [&](const std::string& name, const std::string& start) {
    for (const char* folder : {"one", "two"}) {
      std::filesystem::remove_all(root_ / folder);
      write_model(folder, {{name, start + "1"}});
    }
    EXPECT_TRUE(diff("one", "two").identical()) << name;
    write("two", {{name, start + "2"}});
    return !diff("one", "two").identical();
  };
  for (const char* name : {".ema/model.safetensors", "model.pth.tar", "onnx/model.onnx.data", "head.pickle",
                           "model.pte", "variables/variables.data-00000-of-00001"}) {
    EXPECT_TRUE(differs(name, "")) << name;
  }
  const std::string binary(4, '\0');
  for (const char* name : {"head.unheard-of", ".ema/weights"}) EXPECT_TRUE(differs(name, binary)) << name;
  for (const char* name : {"plot.PNG", ".DS_Store", ".git/index"}) EXPECT_FALSE(differs(name, binary)) << name;
  EXPECT_FALSE(differs(".github/notes", "text"));
}

TEST_F(SourceTensors, DiffFindsNothingIdenticalWhileTensorsAreUnreadUnlessToldToSkipThem) {
  write_model("plain");
  convert("plain", "export");
  for (const std::string unread : {"pytorch_model.bin", "optimizer.pt", "checkpoint-5/model.safetensors"}) {
    for (const char* folder : {"plain", "export"}) {
      std::filesystem::remove_all(root_ / "more");
      std::filesystem::copy(root_ / folder, root_ / "more");
      write("more", {{unread, "x"}});
      EXPECT_FALSE(diff("more", folder).identical()) << unread;
      const Comparison of_weights = diff("more", folder, true);
      EXPECT_TRUE(of_weights.identical()) << unread;
      EXPECT_THAT(of_weights.skipped, testing::Contains(StartsWith(unread.substr(0, unread.find('/')))));
    }
  }
}

}  // namespace
}  // namespace cairn::test
