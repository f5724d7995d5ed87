// Variants, bare files, diffusers' folders, adapters and quantized models, through the commands.
#include "cairn/model_files.hpp"
#include "plugins/model_folders.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

const std::string kDiffusersConfig = R"({"_class_name": "Toy"})";

class FolderKinds : public ModelFolders {
 protected:
  static std::string weights(const std::string& first = "ok") { return file_with_tensors({{"a", first}, {"b", "bb"}}); }
  static std::string halves() {
    return safetensors_bytes(R"({"w":{"dtype":"F16","shape":[1],"data_offsets":[0,2]}})", "\x01\x3c");
  }

  std::vector<std::string> names_in(const std::string& folder) const { return keys_of(files_of(folder)); }

  int format_of(const std::string& folder) const {
    const std::string manifest = read_file(root_ / folder / "cairn.json");
    return std::stoi(manifest.substr(manifest.find("\"format\": ") + 10));
  }

  std::string bytes_of(const std::string& source, const std::string& model = "default") {
    Checkpoint checkpoint = open(source);
    std::string bytes(2, '?');
    checkpoint.reader().read({{checkpoint.catalog().find(model, "a").value(), Slice::whole({2}),
                               reinterpret_cast<std::byte*>(bytes.data())}});
    return bytes;
  }

  std::string failure_to_convert(const std::string& from, const Options& options) {
    return failure_of([&] {
      Checkpoint source = open(from);
      Plugin plugin = exporter(options);
      cairn::convert(FileSystem::local(), plugins_, source, plugin, 1, {root_ / "refused"});
    });
  }

  /// Every way through Cairn gives back the files of `folder`, and its tensors.
  void expect_round_trips(const std::string& folder) {
    const auto expect_the_same = [&](const std::string& copy) {
      EXPECT_EQ(names_in(copy), names_in(folder));
      EXPECT_TRUE(diff(folder, copy).identical());
    };
    for (const Options& options : {Options{}, Options{{"compression", "planes"}},
                                   Options{{"delta", "base_model"}, {"base_model", (root_ / folder).string()}}}) {
      convert(folder, "packed", options);
      unpack("packed", "back");
      expect_the_same("back");
    }
    for (const char* resumable : {"ddp_full", "zero_sharded"}) {
      convert("back", "state", {}, resumable);
      convert("state", "back", plain_);
      expect_the_same("back");
    }
    std::filesystem::remove(root_ / "back/cairn.json");
    expect_the_same("back");
    std::filesystem::remove_all(root_ / "back");
  }

  const Options plain_{{"compression", "none"}};
};

TEST(UsualNames, AreThoseOfTransformersDiffusersAndPeft) {
  const auto parts = [](std::string_view name) -> std::string {
    const std::optional<UsualName> usual = parse_usual_name(name);
    if (!usual) return "none";
    return std::string(usual->stem) + "|" + std::string(usual->variant) + "|" + "1is"[static_cast<int>(usual->kind)];
  };
  const Texts cases{{"model.safetensors.zst", "model||1"},
                    {"pytorch_model.fp16.bin", "model|fp16|1"},
                    {"pytorch_model.bin.index.json", "model||i"},
                    {"model.safetensors.index.fp16.json", "model|fp16|i"},
                    {"model.fp16-00001-of-00002.safetensors", "model|fp16|s"},
                    {"model-00001-of-00002.safetensors", "model||s"},
                    {"diffusion_pytorch_model-00001-of-00002.non_ema.safetensors", "diffusion_pytorch_model|non_ema|s"},
                    {"diffusion_pytorch_model.safetensors.fp16.index.json", "diffusion_pytorch_model|fp16|i"},
                    {"adapter_model.bin", "adapter_model||1"},
                    {"model.bin", "none"},
                    {"model_index.json", "none"},
                    {"models.safetensors", "none"},
                    {"model_v2-00001-of-00002.safetensors", "none"},
                    {"model/model.safetensors", "none"},
                    {"pytorch_lora_weights.safetensors", "none"}};
  for (const auto& [name, expected] : cases) EXPECT_EQ(parts(name), expected) << name;
}

TEST_F(FolderKinds, EachComesBackUnderItsOwnNames) {
  const std::map<std::string, Texts> folders{
      {"bare", {{"style.safetensors", weights()}, {"README.md", "text"}}},
      {"variant", {{"model.fp16.safetensors", weights()}, {"config.json", kToyConfig}}},
      {"part", {{"diffusion_pytorch_model.non_ema.safetensors", weights()}, {"config.json", kDiffusersConfig}}},
      {"adapter",
       {{"adapter_model.safetensors", weights()}, {"adapter_config.json", "{}"}, {"head.safetensors", weights("no")}}},
      {"one_part",
       {{"model_index.json", "{}"},
        {"scheduler/scheduler_config.json", "{}"},
        {"unet/config.json", kDiffusersConfig},
        {"unet/diffusion_pytorch_model.safetensors", weights()}}},
      {"pipeline",
       {{"model_index.json", "{}"},
        {"all_in_one.safetensors", weights("no")},
        {"tokenizer/vocab.json", "{}"},
        {"text_encoder/config.json", kToyConfig},
        {"text_encoder/model.safetensors", weights("te")},
        {"text_encoder_2/config.json", kToyConfig},
        {"text_encoder_2/model.safetensors", weights()}}}};
  for (const auto& [name, files] : folders) {
    SCOPED_TRACE(name);
    write(name, files);
    expect_round_trips(name);
    EXPECT_EQ(convert(name, "plain", plain_), "");
    EXPECT_EQ(format_of("plain"), 4);
    EXPECT_EQ(format_of("state"), 1);
  }
}

TEST_F(FolderKinds, AVariantsShardsAreNamedAsItsLibraryNamesThem) {
  write("source", {{"model.fp16.safetensors", weights()}, {"config.json", kToyConfig}});
  convert("source", "sharded", {{"compression", "none"}, {"max_shard_size", "1"}});
  EXPECT_THAT(names_in("sharded"),
              ElementsAre("config.json", "model.fp16-00001-of-00002.safetensors",
                          "model.fp16-00002-of-00002.safetensors", "model.safetensors.index.fp16.json"));
  std::filesystem::remove(root_ / "sharded/cairn.json");
  convert("sharded", "whole", plain_);
  EXPECT_EQ(names_in("whole"), names_in("source"));
}

TEST_F(FolderKinds, AnAdapterAndABareFileAreNeverSharded) {
  for (const std::string name : {"adapter_model.safetensors", "style.safetensors", "model.v2.safetensors"}) {
    write("of_" + name, {{name, weights()}});
    EXPECT_THAT(convert("of_" + name, "out", {{"max_shard_size", "1"}}), HasSubstr("is kept whole"));
    EXPECT_THAT(names_in("out"), ElementsAre(name + ".zst"));
  }
}

TEST_F(FolderKinds, ThePlainWeightsWinUnlessAVariantIsChosen) {
  for (const std::string stem : {"model", "diffusion_pytorch_model"}) {
    const std::string half = stem + ".fp16.safetensors";
    write(stem, {{stem + ".safetensors", weights("pl")}, {half, weights("16")}, {"config.json", "{}"}});
    EXPECT_THAT(convert(stem, "out", plain_), HasSubstr("other copies of the weights: " + half));
    EXPECT_THAT(names_in("out"), ElementsAre("config.json", stem + ".safetensors"));
    EXPECT_EQ(bytes_of("out"), "pl");
    EXPECT_EQ(format_of("out"), stem == "model" ? 1 : 4);
    for (const std::string& choice : {stem + "#fp16", std::string(stem).append("/").append(half)}) {
      convert(choice, "out", plain_);
      unpack(choice, "unpacked");
      for (const char* copy : {"out", "unpacked"}) {
        EXPECT_THAT(names_in(copy), ElementsAre("config.json", half));
        EXPECT_EQ(bytes_of(copy), "16");
      }
    }
    EXPECT_THAT(failure_of([&] { open(stem + "#bf16"); }), HasSubstr("choose one that it has: fp16"));
  }
}

TEST_F(FolderKinds, TheAdviceForSeveralSetsOfWeightsWorks) {
  write("variants", {{"model.bf16.safetensors", weights("1s")}, {"model.fp16.safetensors", weights("2n")}});
  write("files", {{"x.safetensors", weights("1s")}, {"y.safetensors", weights("2n")}});
  for (const char* folder : {"variants", "files"}) {
    const std::string failure = failure_of([&] { open(folder); });
    const size_t start = failure.find("as in ") + 6;
    EXPECT_THAT(failure, HasSubstr(names_in(folder)[0] + ", " + names_in(folder)[1]));
    EXPECT_EQ(bytes_of(failure.substr(start, failure.find(". They") - start)), "1s");
  }
}

TEST_F(FolderKinds, APartThatLacksThePipelinesVariantKeepsItsPlainWeights) {
  write("source", {{"model_index.json", "{}"},
                   {"unet/diffusion_pytorch_model.safetensors", weights("pl")},
                   {"unet/diffusion_pytorch_model.fp16.safetensors", weights("16")},
                   {"vae/diffusion_pytorch_model.safetensors", weights("va")}});
  EXPECT_THAT(convert("source#fp16", "out", plain_),
              HasSubstr("other copies of the weights: unet/diffusion_pytorch_model.safetensors"));
  EXPECT_EQ(bytes_of("out", "unet"), "16");
  EXPECT_EQ(bytes_of("out", "vae"), "va");
  EXPECT_TRUE(diff("source#fp16", "out", true).identical());
}

TEST_F(FolderKinds, ADeltaOfThePartsThatOlderReleasesSawOfAPipelineStillOpens) {
  write("base", {{"text/model.safetensors", weights("te")}, {"checker/model.safetensors", weights("ch")}});
  convert("base", "delta", {{"delta", "base_model"}, {"base_model", (root_ / "base").string()}});
  write("base", {{"model_index.json", "{}"}, {"unet/diffusion_pytorch_model.safetensors", weights("un")}});
  EXPECT_EQ(bytes_of("delta", "text"), "te");
}

TEST_F(FolderKinds, FilesThatAreAddedToAPipelinesExportStayWhereTheyAre) {
  write("source", {{"model_index.json", "{}"}, {"unet/diffusion_pytorch_model.safetensors", weights()}});
  convert("source", "export", plain_);
  write("export", {{"README.md", "card"}, {"unet/notes.txt", "notes"}});
  convert("export", "out", plain_);
  EXPECT_EQ(files_of("out"), files_of("export"));
}

TEST_F(FolderKinds, ABareFileIsNotMistakenForAnotherBesideIt) {
  write("source", {{"z.safetensors", weights("ok")}, {"a.safetensors", weights("no")}});
  convert("source/z.safetensors", "export", plain_);
  EXPECT_THAT(names_in("export"), ElementsAre("z.safetensors"));
  write("export", {{"a.safetensors", weights("no")}});
  EXPECT_THAT(convert("export", "converted", plain_), HasSubstr("a.safetensors"));
  EXPECT_THAT(unpack("export", "unpacked"), HasSubstr("a.safetensors"));
  for (const char* copy : {"export", "converted", "unpacked"}) EXPECT_EQ(bytes_of(copy), "ok");
}

TEST_F(FolderKinds, AnExportSaysWhichAreItsWeightsWhereTheirNameDoesNot) {
  const std::string shard = "model-00001-of-00002.safetensors";
  write("source", {{shard, weights()}});
  convert("source/" + shard, "converted", plain_);
  unpack("source/" + shard, "unpacked");
  for (const char* copy : {"converted", "unpacked"}) {
    EXPECT_THAT(names_in(copy), ElementsAre(kWeightsNameAttachment, shard));
    EXPECT_EQ(bytes_of(copy), "ok");
    std::filesystem::remove(root_ / copy / "cairn.json");
    EXPECT_EQ(convert(copy, "out", plain_), "");
    EXPECT_EQ(files_of("out"), files_of("converted"));
  }
}

TEST_F(FolderKinds, AnIndexOfAnyNameCanBeNamed) {
  write("source", {{"big.safetensors.index.json", R"({"weight_map": {"a": "part.safetensors"}})"},
                   {"part.safetensors", weights()}});
  unpack("source/big.safetensors.index.json", "out");
  EXPECT_EQ(bytes_of("out"), "ok");
}

TEST_F(FolderKinds, ABareFileThatIsGivenAConfigBecomesAModelFolder) {
  write("source", {{"tuned.safetensors", weights()}});
  write_model("base");
  convert("source", "out", {{"compression", "none"}, {"base_model", (root_ / "base").string()}});
  EXPECT_THAT(names_in("out"), ElementsAre("config.json", "model.safetensors"));
}

TEST_F(FolderKinds, ANameDoesNotLieAfterACast) {
  const Texts cases{{"model.fp16.safetensors", "model.safetensors"},
                    {"model.fp16-ema.safetensors", "model.bf16-ema.safetensors"},
                    {"model.non_ema.safetensors", "model.non_ema.safetensors"},
                    {"kl-f16.safetensors", "kl-f16.safetensors"},
                    {"style_FP16.safetensors", "style_bf16.safetensors"}};
  for (const auto& [before, after] : cases) {
    write("of_" + before, {{before, halves()}});
    const std::string log = convert("of_" + before, "out", {{"compression", "none"}, {"dtype", "bf16"}});
    EXPECT_THAT(names_in("out"), ElementsAre(after));
    EXPECT_EQ(log.find("is called " + after) != std::string::npos, before != after);
    convert("of_" + before, "out", {{"compression", "none"}, {"dtype", "fp16"}});
    EXPECT_THAT(names_in("out"), ElementsAre(before));
  }
}

TEST_F(FolderKinds, OnlyTheConfigOfTransformersIsCorrected) {
  write("part", {{"diffusion_pytorch_model.safetensors", halves()}, {"config.json", kDiffusersConfig}});
  write("adapter", {{"adapter_model.safetensors", halves()}, {"config.json", kToyConfig}});
  for (const char* folder : {"part", "adapter"}) {
    convert(folder, "out", {{"dtype", "fp32"}});
    EXPECT_EQ(files_of("out").at("config.json"), files_of(folder).at("config.json"));
  }
}

TEST_F(FolderKinds, ASourcesOwnNameWinsOverTheOneThatItsConfigSuggests) {
  write("source", {{"model.safetensors", weights()}, {"config.json", kDiffusersConfig}});
  convert("source", "once");
  convert("once", "twice", plain_);
  EXPECT_THAT(names_in("twice"), Contains("model.safetensors"));
}

TEST_F(FolderKinds, TheAdviceGivesARunsExportTheNameThatDiffusersLooksFor) {
  EXPECT_THAT(log_of([&] {
                const Saved saved = exported({}, {{"default", "config.json", kDiffusersConfig}});
                write_file(saved / "cairn.json", encode_manifest(saved.manifest));
                std::filesystem::copy(saved.path(), root_ / "export");
              }),
              HasSubstr("`cairn convert --plugin hf_export`"));
  EXPECT_EQ(format_of("export"), 1);
  convert("export", "out", plain_);
  EXPECT_THAT(names_in("out"), ElementsAre("config.json", "diffusion_pytorch_model.safetensors"));
}

TEST_F(FolderKinds, ARunDoesNotInheritTheNameOfTheFileThatItStartsFrom) {
  write("source", {{"style.safetensors", weights()}});
  EXPECT_THAT(read_side_files(open("source")), Not(IsEmpty()));
  EXPECT_THAT(read_side_files(open("source"), std::set<std::string>{"default"}), IsEmpty());
}

TEST_F(FolderKinds, AStatedNameThatLeavesTheFolderIsIgnored) {
  write("source", {{"model.safetensors", weights()}});
  Plugin plugin = exporter(plain_);
  const Attachments attachments{{"default", kWeightsNameAttachment, R"({"weights": "../out.safetensors"})"}};
  plugin.preview(attachments);
  EXPECT_EQ(plugin.plan(CatalogView(model(1), 0)).front().label, "model.safetensors");
}

TEST_F(FolderKinds, SmallFloatsAreStoredAndComparedAsBytes) {
  for (const auto& [dtype, values] : Texts{{"F8_E4M3", "3"},
                                           {"F8_E4M3FNUZ", "3"},
                                           {"F8_E5M2FNUZ", "3"},
                                           {"F8_E8M0", "3"},
                                           {"F6_E2M3", "4"},
                                           {"F6_E3M2", "4"},
                                           {"F4", "6"}}) {
    SCOPED_TRACE(dtype);
    const std::string entry = std::string(R"("w":{"dtype":")").append(dtype).append(R"(","shape":[2,)").append(values) +
                              R"(],"data_offsets":[0,6]})";
    write(dtype, {{"model.safetensors", safetensors_bytes("{" + entry + "}", "abcdef")}, {"config.json", "{}"}});
    write("other", {{"model.safetensors", safetensors_bytes("{" + entry + "}", "abcdeg")}});
    expect_round_trips(dtype);
    convert("state", "out", plain_);
    EXPECT_THAT(files_of("out").at("model.safetensors"), AllOf(HasSubstr(entry), testing::EndsWith("abcdef")));
    EXPECT_FALSE(diff("out", "other").identical());
    for (const char* copy : {"state", "out"}) EXPECT_EQ(format_of(copy), dtype == "F8_E4M3" ? 1 : 4);
  }
}

TEST_F(FolderKinds, PackedBytesThatAreNoWholeValuesAreKeptWithAWarning) {
  const State state = state_of({}, {{{.name = "w", .dtype = {CAIRN_FLOAT4_E2M1FN, 8}, .shape = {}}}});
  EXPECT_THAT(log_of([&] { EXPECT_EQ(Opened(Saved(exporter(), state)).read_whole("w"), true_bytes(state, "w")); }),
              HasSubstr("will see these as uint8"));
}

TEST_F(FolderKinds, AQuantizedModelKeepsItsDtypeAndIsNotCast) {
  const auto with_scale = [](const std::string& dtype) {
    return safetensors_bytes(R"({"scale":{"dtype":"F32","shape":[1],"data_offsets":[0,4]},"w":{"dtype":")" + dtype +
                                 R"(","shape":[4],"data_offsets":[4,8]}})",
                             "12345678");
  };
  write("gptq", {{"model.safetensors", with_scale("U8")},
                 {"config.json", R"({"dtype": "bfloat16", "quantization_config": {}})"}});
  write("mx", {{"model.safetensors", with_scale("F8_E8M0")}});
  write("unknown", {{"model.safetensors", with_scale("F8_E4M3")}});
  convert("gptq", "state", {}, "ddp_full");
  convert("state", "export");
  EXPECT_THAT(files_of("export").at("config.json"), AllOf(HasSubstr("bfloat16"), Not(HasSubstr("float32"))));
  for (const char* folder : {"gptq", "state", "export", "mx"}) {
    EXPECT_THAT(failure_to_convert(folder, {{"dtype", "bf16"}}), HasSubstr("the model is quantized")) << folder;
  }
  EXPECT_THAT(convert("unknown", "out", {{"dtype", "bf16"}}), HasSubstr("ROUNDS any scales"));
}

TEST_F(FolderKinds, QuantizedWeightsThatNoConfigDeclaresAreNeverCastSilently) {
  for (const std::string name : {"fc.weight", "fc.qweight", "fc.weight_packed"}) {
    write("bare", {{"nf4.safetensors", file_with_tensors({{name, "ok"}})}});
    EXPECT_THAT(failure_to_convert("bare", {{"dtype", "bf16"}}), HasSubstr("the model is quantized"));
    // 1.4 cast such a folder.
    write("mlx",
          {{"model.safetensors", file_with_tensors({{name, "ok"}})}, {"config.json", R"({"quantization": {}})"}});
    EXPECT_THAT(convert("mlx", "out", {{"dtype", "bf16"}}), AllOf(HasSubstr("ROUNDS any scales"), HasSubstr(name)));
  }
  write("mask", {{"mask.safetensors", file_with_tensors({{"attn.bias", "ok"}})}});
  EXPECT_EQ(convert("mask", "out", {{"dtype", "bf16"}}), "");
}

TEST_F(FolderKinds, AFileBesideShardsThatLackTheirIndexIsNotTakenForTheModel) {
  for (const std::string stray : {"value_head.safetensors", "adapter_model.safetensors"}) {
    write("with_" + stray, {{"model-00001-of-00002.safetensors", weights()}, {stray, weights("no")}});
    EXPECT_THAT(failure_of([&] { open("with_" + stray); }), HasSubstr("but not their index"));
  }
}

TEST_F(FolderKinds, OnlyAFileBesideTheWeightsThatWereReadIsAnotherCopyOfThem) {
  for (const std::string folder : {"first", "second"}) {
    write(folder, {{"a/model.safetensors", weights()}, {"b/model.safetensors", weights()}});
    write(folder, {{"a/pytorch_model.bin", folder}});
  }
  EXPECT_TRUE(diff("first", "second", true).identical());
  for (const std::string folder : {"first", "second"}) write(folder, {{"c/pytorch_model.bin", folder}});
  EXPECT_TRUE(diff("first", "second", true).differs());
}

TEST_F(FolderKinds, WeightsRankByStemAndThenByVariantAndOnlyThenByFormat) {
  const auto is_exporters = [&](const std::string& safetensors, const std::string& bin) {
    return recognizes(exporter(), Folder({{safetensors, weights()}, {bin, "PK\x03\x04"}}));
  };
  EXPECT_FALSE(is_exporters("adapter_model.safetensors", "pytorch_model.bin"));
  EXPECT_FALSE(is_exporters("adapter_model.safetensors", "pytorch_model.fp16.bin"));
  EXPECT_FALSE(is_exporters("model.fp16.safetensors", "pytorch_model.bin"));
  EXPECT_TRUE(is_exporters("model.fp16.safetensors", "adapter_model.bin"));
  EXPECT_TRUE(is_exporters("model.fp16.safetensors", "pytorch_model.fp16.bin"));
  EXPECT_TRUE(is_exporters("model.safetensors.index.json", "pytorch_model.bin"));
}

TEST_F(FolderKinds, SafetensorsThatTheUserOrTheConfigChoosesWinOverAPlainBinFile) {
  write("source", {{"model.fp16.safetensors", weights("16")}, {"pytorch_model.bin", "PK\x03\x04"}});
  EXPECT_EQ(bytes_of("source#fp16"), "16");
  write("source", {{"config.json", R"({"transformers_weights": "own.safetensors"})"}, {"own.safetensors", weights()}});
  EXPECT_EQ(bytes_of("source"), "ok");
}

TEST_F(FolderKinds, SeveralModelsStayTheWeightsOfAFolderThatHasAnAdapterOrAVariantToo) {
  write("base", {{"a/model.safetensors", weights("1s")}, {"b/model.safetensors", weights("2n")}});
  convert("base", "delta", {{"delta", "base_model"}, {"base_model", (root_ / "base").string()}});
  for (const char* file : {"adapter_model.safetensors", "diffusion_pytorch_model.bin", "model.fp16.safetensors"}) {
    write("base", {{file, weights("no")}});
    for (const char* source : {"base", "delta"}) EXPECT_EQ(bytes_of(source, "b"), "2n") << file;
  }
}

TEST_F(FolderKinds, APipelinesPartThatIsNotReadIsNamed) {
  write("source", {{"model_index.json", "{}"},
                   {"unet/diffusion_pytorch_model.safetensors", weights()},
                   {"unet/diffusion_pytorch_model.bin", "copy"},
                   {"vae/diffusion_pytorch_model.bin", "only"}});
  EXPECT_THAT(log_of([&] { open("source"); }), HasSubstr("or shards with no index: vae. They are not read"));
}

TEST_F(FolderKinds, TheAdviceForASubfolderThatIsWrittenAsAVariantWorks) {
  write("safe", {{"model_index.json", "{}"}, {"unet/diffusion_pytorch_model.safetensors", weights()}});
  write("bin", {{"model_index.json", "{}"}, {"unet/diffusion_pytorch_model.bin", ""}});
  for (const std::string folder : {"safe", "bin"}) {
    EXPECT_THAT(failure_of([&] { open(folder + "#unet"); }), HasSubstr("name " + (root_ / folder / "unet").string()));
  }
  EXPECT_EQ(bytes_of("safe/unet"), "ok");
}

TEST_F(FolderKinds, TheAdviceForSafetensorsOfAnotherSuffixWorks) {
  write("source", {{"ae.sft", weights()}});
  EXPECT_THAT(failure_of([&] { open("source/ae.sft"); }), HasSubstr("Rename it to end in .safetensors"));
  std::filesystem::rename(root_ / "source/ae.sft", root_ / "source/ae.safetensors");
  EXPECT_EQ(bytes_of("source/ae.safetensors"), "ok");
}

}  // namespace
}  // namespace cairn::test
