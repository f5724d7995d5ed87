#include <gmock/gmock.h>

#include "safetensors_bytes.h"
#include "shipped.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;
using testing::StartsWith;

State model(uint32_t world_size = 2) {
  return {world_size,
          {{.key = "embed.weight", .shape = {100, 10}},
           {.key = "fc.weight", .shape = {100, 10}},
           {.key = "steps", .shape = {}, .dtype = {CAIRN_INT, 64}, .role = CAIRN_ROLE_BUFFER},
           {.key = "lm_head.weight", .shape = {100, 10}, .tied_to = 0},
           {.key = "fc.weight:exp_avg", .shape = {100, 10}, .role = CAIRN_ROLE_SLOT}}};
}

const Texts kAttachments{{"default/config.json", R"({"torch_dtype": "float64", "rope_theta": 1.0, "odd": [null]})"},
                         {"default/tokenizer.json", "not even JSON"}};

Folder exported(const Texts& options, const Texts& attachments = kAttachments) {
  State state = model();
  return shipped("hf_export", options).save(state, attachments);
}

// ---- Writing ------------------------------------------------------------------------------------

TEST(HfExport, WritesOneFileWithNeitherTiedTensorsNorOptimizerState) {
  Folder folder = exported({{"compression", "none"}});
  EXPECT_THAT(keys_of(folder.files), ElementsAre("config.json", "model.safetensors", "tokenizer.json"));
  EXPECT_THAT(folder.files["model.safetensors"], AllOf(Not(HasSubstr("lm_head")), Not(HasSubstr("exp_avg"))));
  EXPECT_EQ(folder.files["tokenizer.json"], "not even JSON");
}

TEST(HfExport, CompressesOnlyTensorFilesAndIndexesThePlainNames) {
  Folder folder = exported({{"max_shard_size", "9000"}});
  EXPECT_THAT(keys_of(folder.files),
              ElementsAre("config.json", "model-00001-of-00002.safetensors.zst", "model-00002-of-00002.safetensors.zst",
                          "model.safetensors.index.json", "tokenizer.json"));
  EXPECT_THAT(
      folder.files["model.safetensors.index.json"],
      AllOf(HasSubstr(R"("total_size": 8008)"), HasSubstr(R"("fc.weight": "model-00002-of-00002.safetensors")")));
}

TEST(HfExport, RanksShareTheShardsWithoutChangingThem) {
  const Instance plugin = shipped("hf_export", {{"max_shard_size", "9000"}});
  State alone = model(1);
  State two = model(2);
  EXPECT_FALSE(plugin.plan(two, 0).empty());
  EXPECT_FALSE(plugin.plan(two, 1).empty());
  EXPECT_EQ(plugin.save(alone).files, plugin.save(two).files);
}

TEST(HfExport, CastsOnlyFloatsAndPutsTheTruthInTheConfig) {
  for (const char* spelling : {"bf16", "bfloat16"}) {
    Folder folder = exported({{"dtype", spelling}, {"compression", "none"}});
    EXPECT_THAT(folder.files["model.safetensors"],
                AllOf(HasSubstr(R"("fc.weight":{"dtype":"BF16")"), HasSubstr(R"("steps":{"dtype":"I64")")));
    EXPECT_THAT(
        folder.files["config.json"],
        AllOf(HasSubstr(R"("dtype": "bfloat16")"), HasSubstr(R"("torch_dtype": "bfloat16")"),
              HasSubstr(R"("tie_word_embeddings": true)"), HasSubstr(R"("rope_theta": 1.0)"), HasSubstr("odd")));
  }
  EXPECT_THAT(exported({}).files["config.json"], HasSubstr(R"("torch_dtype": "float32")"));
}

TEST(HfExport, WarnsOfAMissingOrUnreadableConfig) {
  take_log();
  exported({});
  EXPECT_EQ(take_log(), "");
  exported({}, {});
  EXPECT_THAT(take_log(), HasSubstr("has no config.json"));
  EXPECT_EQ(exported({}, {{"default/config.json", "{\"x\": Infinity}"}}).files["config.json"], "{\"x\": Infinity}");
  EXPECT_THAT(take_log(), HasSubstr("exported as it is"));
}

TEST(HfExport, GivesEachOfSeveralModelsAFolder) {
  State state(1, {{.key = "w", .shape = {2}, .model = "actor"},
                  {.key = "w", .shape = {3}, .model = "critic"},
                  {.key = "trunk", .shape = {2}, .model = "critic", .tied_to = 0},
                  {.key = "replay", .shape = {1}, .role = CAIRN_ROLE_OTHER, .model = "buffer"}});
  const Instance plugin = shipped("hf_export");
  Folder folder = plugin.save(state, {{"critic/config.json", "{}"}, {"buffer/config.json", "{}"}});
  EXPECT_THAT(take_log(), HasSubstr("leaves out the tensor 'trunk' of the model 'critic'"));
  EXPECT_THAT(keys_of(folder.files),
              ElementsAre("actor/model.safetensors.zst", "critic/config.json", "critic/model.safetensors.zst"));

  Folder plain = plugin.unpack(folder);
  ASSERT_TRUE(plugin.probe(plain));
  const Opened opened(plugin, plain);
  EXPECT_EQ(opened.tensors.at(1).model, "critic");
  EXPECT_EQ(opened.read_whole(1), state.bytes(1, Slice::whole({3}), kFloat32));
  EXPECT_THAT(opened.attachments, ElementsAre(Pair("critic/config.json", "critic/config.json")));
}

TEST(HfExport, UnpacksToWhatNoCompressionWouldHaveWritten) {
  for (const char* size : {"9000", "5GB"}) {
    Folder packed = exported({{"max_shard_size", size}});
    const Folder plain = exported({{"max_shard_size", size}, {"compression", "none"}});
    EXPECT_EQ(shipped("hf_export").unpack(packed).files, plain.files);
    packed.files.insert(plain.files.begin(), plain.files.end());  // as `zstd -d` leaves it
    EXPECT_EQ(shipped("hf_export").unpack(packed).files, plain.files);
  }
}

// ---- Reading ------------------------------------------------------------------------------------

std::string one_tensor(const std::string& key, const std::string& data, const std::string& dtype = "U8") {
  return safetensors_bytes("{\"" + key + R"(":{"dtype":")" + dtype + R"(","shape":[2],"data_offsets":[0,2]}})", data);
}

std::pair<std::string, std::string> index_naming(const std::string& file) {
  return {"model.safetensors.index.json", R"({"weight_map": {"w": ")" + file + "\"}}"};
}

TEST(HfReading, ReadsItsOwnExportsWithoutAManifest) {
  for (const char* compression : {"none", "zstd"}) {
    for (const char* size : {"9000", "5GB"}) {
      Folder folder = exported({{"compression", compression}, {"max_shard_size", size}});
      const Instance plugin = shipped("hf_export");
      ASSERT_TRUE(plugin.probe(folder));
      const Opened opened(plugin, folder);
      ASSERT_EQ(opened.tensors.size(), 3U);
      EXPECT_EQ(opened.tensors[1].key, "fc.weight");
      EXPECT_EQ(opened.tensors[1].model, "default");
      EXPECT_EQ(opened.read_whole(1), model().bytes(1, Slice::whole({100, 10}), kFloat32));
    }
  }
}

TEST(HfReading, ReportsAllItsOwnSideFilesButOnlyAStrangersKnownOnes) {
  Folder folder = exported({{"max_shard_size", "9000"}}, {{"default/config.json", "{}"}, {"default/notes.txt", ""}});
  State state = model();
  const Instance plugin = shipped("hf_export");
  EXPECT_THAT(keys_of(Opened(plugin, folder, &state).attachments),
              ElementsAre("default/config.json", "default/notes.txt"));
  EXPECT_THAT(keys_of(Opened(plugin, folder).attachments), ElementsAre("default/config.json"));
}

TEST(HfReading, FollowsTheIndexUnlessThereIsASingleFile) {
  Folder folder{.files = {index_naming("b.safetensors"),
                          {"a.safetensors", one_tensor("w", "no")},
                          {"b.safetensors", one_tensor("w", "ok")},
                          {"config.json", R"({"quantization_config": null})"}}};
  const Instance plugin = shipped("hf_export");
  EXPECT_EQ(Opened(plugin, folder).read_whole(0), "ok");
  folder.files["model.safetensors"] = one_tensor("w", "me");
  EXPECT_EQ(Opened(plugin, folder).read_whole(0), "me");
}

TEST(HfReading, DoesNotClaimOtherFolders) {
  for (const Texts& files :
       {Texts{}, Texts{{"notes.txt", ""}}, Texts{{"gpt2/model.safetensors", ""}},
        Texts{{"step-1/model.safetensors", ""}, {"step-2/model.safetensors", ""}, {"step-2/cairn.json", ""}}}) {
    Folder folder{.files = files};
    EXPECT_FALSE(shipped("hf_export").probe(folder));
  }
}

TEST(HfReading, EachBadFolderHasItsOwnMessage) {
  const std::string good = one_tensor("w", "ok");
  const std::string pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 2\n";
  struct Case {
    Texts files;
    std::string status;
    std::string reason;
  };
  const std::vector<Case> cases{
      {{{"model.safetensors", pointer}}, "invalid", "git lfs pull"},
      {{{"model.safetensors.zst", pointer}}, "invalid", "git lfs pull"},
      {{{"model.safetensors", good.substr(0, good.size() - 1)}}, "damaged", "model.safetensors is truncated"},
      {{index_naming("gone.safetensors")}, "damaged", "the shard folder/gone.safetensors is missing"},
      {{index_naming("a"), {"a", one_tensor("other", "ok")}}, "damaged", "should hold the tensor 'w'"},
      {{{"pytorch_model.bin", ""}}, "invalid", "pickle"},
      {{{"pytorch_model.bin.index.json", ""}}, "invalid", "pickle"},
      {{{"config.json", "{}"}}, "invalid", "has neither model.safetensors nor"},
      {{{"model.safetensors", good}, {"config.json", R"({"quantization_config": {}})"}}, "invalid", "are quantized"},
      {{{"model.safetensors", one_tensor("w", "ok", "F8_E8M0")}}, "invalid", "'F8_E8M0'"},
      {{index_naming("../a.safetensors")}, "invalid", "inside its folder"},
      {{index_naming("a/../../b")}, "invalid", "inside its folder"},
      {{index_naming("/a.safetensors")}, "invalid", "inside its folder"},
      {{{"model.safetensors.index.json", R"({"weight_map": ["a"]})"}}, "damaged", "no 'weight_map'"},
      {{{"model.safetensors.index.json", "{"}}, "damaged", "not valid JSON"},
  };
  const Instance plugin = shipped("hf_export");
  for (const Case& bad : cases) {
    Folder folder{.files = bad.files};
    EXPECT_TRUE(plugin.probe(folder)) << bad.reason;
    EXPECT_THAT(failure_of([&] { const Opened opened(plugin, folder); }),
                AllOf(StartsWith(bad.status), HasSubstr(bad.reason)));
  }
}

}  // namespace
}  // namespace cairn::test
