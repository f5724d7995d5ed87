#include <gmock/gmock.h>

#include "offline/convert.h"
#include "plugin_api/round_trip.h"
#include "safetensors_bytes.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;
using testing::StartsWith;

using Options = std::map<std::string, Value>;
using Attachments = std::vector<Attachment>;

State model(int ranks = 2) {
  return state_of({.data = ranks},
                  {{{.name = "embed.weight", .shape = {100, 10}}},
                   {{.name = "fc.weight", .shape = {100, 10}}},
                   {{.name = "steps", .role = Role::buffer, .dtype = {CAIRN_INT, 64}, .shape = {}}},
                   {{.name = "lm_head.weight", .shape = {100, 10}, .tied_to = "embed.weight"}},
                   {{.name = "fc.weight", .slot = "exp_avg", .role = Role::slot, .shape = {100, 10}}}});
}

const Attachments kAttachments{
    {"default", "config.json", R"({"torch_dtype": "float64", "rope_theta": 1.0, "odd": [null]})"},
    {"default", "tokenizer.json", "not even JSON"}};

Plugin exporter(const Options& options = {}) { return plugin_of("hf_export", options); }

Saved exported(const Options& options, const Attachments& attachments = kAttachments) {
  return {exporter(options), model(), attachments};
}

Opened without_manifest(const Folder& folder) { return {library_of("hf_export"), folder}; }

std::string log_of(const std::function<void()>& body) {
  testing::internal::CaptureStderr();
  EXPECT_EQ(failure_of(body), "");
  return testing::internal::GetCapturedStderr();
}

// ---- Writing ------------------------------------------------------------------------------------

TEST(HfExport, WritesOneFileWithNeitherTiedTensorsNorOptimizerState) {
  const Saved folder = exported({{"compression", "none"}});
  EXPECT_THAT(folder.names(), ElementsAre("config.json", "model.safetensors", "tokenizer.json"));
  EXPECT_THAT(folder["model.safetensors"], AllOf(Not(HasSubstr("lm_head")), Not(HasSubstr("exp_avg"))));
  EXPECT_EQ(folder["tokenizer.json"], "not even JSON");
}

TEST(HfExport, CompressesOnlyTensorFilesAndIndexesThePlainNames) {
  const Saved folder = exported({{"max_shard_size", "9000"}});
  EXPECT_THAT(folder.names(),
              ElementsAre("config.json", "model-00001-of-00002.safetensors.zst", "model-00002-of-00002.safetensors.zst",
                          "model.safetensors.index.json", "tokenizer.json"));
  EXPECT_THAT(
      folder["model.safetensors.index.json"],
      AllOf(HasSubstr(R"("total_size": 8008)"), HasSubstr(R"("fc.weight": "model-00002-of-00002.safetensors")")));
}

TEST(HfExport, RanksShareTheShardsWithoutChangingThem) {
  const Options options{{"max_shard_size", "9000"}};
  for (const int rank : {0, 1}) EXPECT_FALSE(exporter(options).plan(CatalogView(model(2), rank)).empty());
  EXPECT_EQ(Saved(exporter(options), model(1), kAttachments).files(),
            Saved(exporter(options), model(2), kAttachments).files());
}

TEST(HfExport, CastsOnlyFloatsAndPutsTheTruthInTheConfig) {
  for (const char* spelling : {"bf16", "bfloat16"}) {
    const Saved folder = exported({{"dtype", spelling}, {"compression", "none"}});
    EXPECT_THAT(folder["model.safetensors"],
                AllOf(HasSubstr(R"("fc.weight":{"dtype":"BF16")"), HasSubstr(R"("steps":{"dtype":"I64")")));
    EXPECT_THAT(
        folder["config.json"],
        AllOf(HasSubstr(R"("dtype": "bfloat16")"), HasSubstr(R"("torch_dtype": "bfloat16")"),
              HasSubstr(R"("tie_word_embeddings": true)"), HasSubstr(R"("rope_theta": 1.0)"), HasSubstr("odd")));
  }
  EXPECT_THAT(exported({})["config.json"], HasSubstr(R"("torch_dtype": "float32")"));
}

TEST(HfExport, SaysThatTheHeadIsTiedAlsoWhenTheHeadIsWhatIsStored) {
  const State state = state_of({}, {{{.name = "lm_head.weight", .shape = {4, 2}}},
                                    {{.name = "embed.weight", .shape = {4, 2}, .tied_to = "lm_head.weight"}}});
  EXPECT_THAT(Saved(exporter(), state, kAttachments)["config.json"], HasSubstr(R"("tie_word_embeddings": true)"));
}

TEST(HfExport, WarnsOfAMissingOrUnreadableConfig) {
  EXPECT_EQ(log_of([] { exported({}); }), "");
  EXPECT_THAT(log_of([] { exported({}, {}); }), HasSubstr("has no config.json"));
  const std::string lax = R"({"x": Infinity})";
  EXPECT_THAT(log_of([&] { EXPECT_EQ(exported({}, {{"default", "config.json", lax}})["config.json"], lax); }),
              HasSubstr("exported as it is"));
}

TEST(HfExport, GivesEachOfSeveralModelsAFolder) {
  const TensorInfo critic{.model = "critic", .name = "w", .shape = {3}};
  const State state = state_of({}, {{{.model = "actor", .name = "w", .shape = {2}}},
                                    {critic},
                                    {{.model = "buffer", .name = "replay", .role = Role::other, .shape = {1}}}});
  const Saved folder(exporter(), state, {{"critic", "config.json", "{}"}, {"buffer", "config.json", "{}"}});
  EXPECT_THAT(folder.names(),
              ElementsAre("actor/model.safetensors.zst", "critic/config.json", "critic/model.safetensors.zst"));

  const Unpacked plain(exporter(), folder);
  ASSERT_TRUE(recognizes(exporter(), plain));
  Opened opened = without_manifest(plain);
  EXPECT_EQ(opened.read_whole("w", "critic"), true_bytes(critic, Slice::whole({3})));
  EXPECT_THAT(opened.attachments(), ElementsAre(Pair("critic/config.json", "critic/config.json")));
}

TEST(HfExport, UnpacksToWhatNoCompressionWouldHaveWritten) {
  for (const char* size : {"9000", "5GB"}) {
    const Saved packed = exported({{"max_shard_size", size}});
    const Texts plain = exported({{"max_shard_size", size}, {"compression", "none"}}).files();
    EXPECT_EQ(Unpacked(exporter(), packed).files(), plain);
    for (const auto& [name, contents] : plain) write_file(packed / name, contents);  // as `zstd -d` leaves it
    EXPECT_EQ(Unpacked(exporter(), packed).files(), plain);
  }
}

TEST(HfExport, PlanesHaveTheirOwnSuffixAndUnpackToThePlainFiles) {
  for (const char* dtype : {"keep", "bf16", "fp16"}) {
    const Saved packed = exported({{"compression", "planes"}, {"dtype", dtype}});
    EXPECT_THAT(packed.names(), ElementsAre("config.json", "model.safetensors.planes", "tokenizer.json"));
    EXPECT_EQ(Unpacked(exporter(), packed).files(), exported({{"compression", "none"}, {"dtype", dtype}}).files());
  }
}

TEST(HfExport, ADeltaImpliesPlanesAndRefusesNoCompression) {
  EXPECT_THAT(exported({{"delta", "last_full"}}).names(), testing::Contains("model.safetensors.planes"));
  EXPECT_THAT(failure_of([] { exporter({{"delta", "last_full"}, {"compression", "none"}}); }),
              AllOf(StartsWith("usage"), HasSubstr("a delta is always compressed")));
}

TEST(HfExport, AShardedDeltaFromACastBaseHoldsOnlyWhatIsNew) {
  std::vector<Placed> tensors{{{.name = "a", .shape = {3001, 1001}}}, {{.name = "b", .shape = {300'001}}}};
  const Saved base(exporter({{"compression", "planes"}}), state_of({}, tensors), kAttachments);
  tensors.push_back({{.name = "new", .shape = {1000}}});
  const State state = state_of({}, tensors);
  const Saved tuned(exporter(), state, kAttachments);
  Options options{{"dtype", "bf16"}, {"max_shard_size", "1MB"}, {"compression", "none"}};
  const Saved plain(exporter(options), state, kAttachments);

  const Folder work;
  PluginPath plugins;
  Checkpoint source(Storage::local(), plugins, tuned.path());
  options["compression"] = "planes";
  options["delta"] = "base_model";
  options["base_model"] = base.path().string();
  Plugin plugin = exporter(options);
  EXPECT_LT(convert(Storage::local(), plugins, source, plugin, 2, {work / "delta"}).bytes, 6000U);

  Checkpoint delta(Storage::local(), plugins, work / "delta");
  unpack(Storage::local(), delta, {work / "unpacked"});
  for (const char* shard : {"model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"}) {
    EXPECT_TRUE(read_file(work / "unpacked" / shard) == plain[shard]) << shard;
  }

  std::filesystem::remove(work / "delta/cairn.json");
  EXPECT_THAT(failure_of([&] { const Checkpoint bare(Storage::local(), plugins, work / "delta"); }),
              HasSubstr("nothing says where its base is"));
}

// ---- Reading ------------------------------------------------------------------------------------

std::pair<std::string, std::string> index_naming(const std::string& file) {
  return {"model.safetensors.index.json", R"({"weight_map": {"w": ")" + file + "\"}}"};
}

TEST(HfReading, ReadsItsOwnExportsWithoutAManifest) {
  for (const char* compression : {"none", "zstd", "planes"}) {
    for (const char* size : {"9000", "5GB"}) {
      const Saved folder = exported({{"compression", compression}, {"max_shard_size", size}});
      ASSERT_TRUE(recognizes(exporter(), folder));
      Opened opened = without_manifest(folder);
      EXPECT_EQ(opened.catalog().size(), 3U);
      EXPECT_EQ(opened.read_whole("fc.weight"), true_bytes(model(), "fc.weight"));
    }
  }
}

TEST(HfReading, ReportsAllItsOwnSideFilesButOnlyAStrangersKnownOnes) {
  const Saved folder =
      exported({{"max_shard_size", "9000"}}, {{"default", "config.json", "{}"}, {"default", "notes.txt", ""}});
  EXPECT_THAT(keys_of(Opened(folder).attachments()), ElementsAre("default/config.json", "default/notes.txt"));
  EXPECT_THAT(keys_of(without_manifest(folder).attachments()), ElementsAre("default/config.json"));
}

TEST(HfReading, FollowsTheIndexUnlessThereIsASingleFile) {
  const Folder folder({index_naming("b.safetensors"),
                       {"a.safetensors", file_with_tensor("w", "no")},
                       {"b.safetensors", file_with_tensor("w", "ok")},
                       {"config.json", R"({"quantization_config": null})"}});
  EXPECT_EQ(without_manifest(folder).read_whole("w"), "ok");
  write_file(folder / "model.safetensors", file_with_tensor("w", "me"));
  EXPECT_EQ(without_manifest(folder).read_whole("w"), "me");
}

TEST(HfReading, ExplainsADanglingLink) {
  const Folder snapshot;
  std::filesystem::create_symlink("../../blobs/0a1b", snapshot / "model.safetensors");
  EXPECT_THAT(failure_of([&] { without_manifest(snapshot); }), HasSubstr("is a link to a file that is gone"));
}

TEST(HfReading, DoesNotClaimOtherFolders) {
  for (const Texts& files :
       {Texts{}, Texts{{"notes.txt", ""}}, Texts{{"gpt2/model.safetensors", ""}},
        Texts{{"step-1/model.safetensors", ""}, {"step-2/model.safetensors", ""}, {"step-2/cairn.json", ""}}}) {
    EXPECT_FALSE(recognizes(exporter(), Folder(files)));
  }
}

TEST(HfReading, EachBadFolderHasItsOwnMessage) {
  const std::string good = file_with_tensor("w", "ok");
  const std::string pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 2\n";
  struct Case {
    Texts files;
    std::string kind;
    std::string reason;
  };
  const std::vector<Case> cases{
      {{{"model.safetensors", pointer}}, "usage", "git lfs pull"},
      {{{"model.safetensors.zst", pointer}}, "usage", "git lfs pull"},
      {{{"model.safetensors.planes", pointer}}, "usage", "git lfs pull"},
      {{{"model.safetensors", good.substr(0, good.size() - 1)}}, "damaged", "model.safetensors is truncated"},
      {{index_naming("gone.safetensors")}, "damaged", "/gone.safetensors is missing, though"},
      {{index_naming("a"), {"a", file_with_tensor("other", "ok")}}, "damaged", "should hold the tensor 'w'"},
      {{{"pytorch_model.bin", ""}}, "usage", "pickle"},
      {{{"pytorch_model.bin.index.json", ""}}, "usage", "pickle"},
      {{{"config.json", "{}"}}, "usage", "has neither model.safetensors nor"},
      {{{"model.safetensors", good}, {"config.json", R"({"quantization_config": {}})"}}, "usage", "are quantized"},
      {{{"model.safetensors", file_with_tensor("w", "ok", "F8_E8M0")}}, "usage", "'F8_E8M0'"},
      {{index_naming("../a.safetensors")}, "usage", "inside its folder"},
      {{index_naming("a/../../b")}, "usage", "inside its folder"},
      {{index_naming("/a.safetensors")}, "usage", "inside its folder"},
      {{{"model.safetensors.index.json", R"({"weight_map": ["a"]})"}}, "damaged", "no 'weight_map'"},
      {{{"model.safetensors.index.json", "{"}}, "damaged", "not valid JSON"},
  };
  for (const Case& bad : cases) {
    const Folder folder(bad.files);
    EXPECT_TRUE(recognizes(exporter(), folder)) << bad.reason;
    EXPECT_THAT(failure_of([&] { without_manifest(folder); }), AllOf(StartsWith(bad.kind), HasSubstr(bad.reason)));
  }
}

}  // namespace
}  // namespace cairn::test
