// What hf_export writes, and what that unpacks to.
#include <gmock/gmock.h>

#include "convert/convert.h"
#include "plugins/model_folders.h"
#include "store/file_system.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;
using testing::StartsWith;

TEST(HfWriting, WritesOneFileWithNeitherTiedTensorsNorOptimizerState) {
  const Saved folder = exported({{"compression", "none"}});
  EXPECT_THAT(folder.names(), ElementsAre("config.json", "model.safetensors", "tokenizer.json"));
  EXPECT_THAT(folder["model.safetensors"], AllOf(Not(HasSubstr("lm_head")), Not(HasSubstr("exp_avg"))));
  EXPECT_EQ(folder["tokenizer.json"], "not even JSON");
}

TEST(HfWriting, CompressesOnlyTensorFilesAndIndexesThePlainNames) {
  const Saved folder = exported({{"max_shard_size", "9000"}});
  EXPECT_THAT(folder.names(),
              ElementsAre("config.json", "model-00001-of-00002.safetensors.zst", "model-00002-of-00002.safetensors.zst",
                          "model.safetensors.index.json", "tokenizer.json"));
  EXPECT_THAT(
      folder["model.safetensors.index.json"],
      AllOf(HasSubstr(R"("total_size": 8008)"), HasSubstr(R"("fc.weight": "model-00002-of-00002.safetensors")")));
}

TEST(HfWriting, RanksShareTheShardsWithoutChangingThem) {
  const Options options{{"max_shard_size", "9000"}};
  for (const int rank : {0, 1}) EXPECT_FALSE(exporter(options).plan(CatalogView(model(2), rank)).empty());
  EXPECT_EQ(Saved(exporter(options), model(1), kAttachments).files(),
            Saved(exporter(options), model(2), kAttachments).files());
}

TEST(HfWriting, CastsOnlyFloatsAndPutsTheTruthInTheConfig) {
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

TEST(HfWriting, SaysThatTheHeadIsTiedAlsoWhenTheHeadIsWhatIsStored) {
  const State state = state_of({}, {{{.name = "lm_head.weight", .shape = {4, 2}}},
                                    {{.name = "embed.weight", .shape = {4, 2}, .tied_to = "lm_head.weight"}}});
  EXPECT_THAT(Saved(exporter(), state, kAttachments)["config.json"], HasSubstr(R"("tie_word_embeddings": true)"));
}

TEST(HfWriting, WarnsOfAMissingOrUnreadableConfig) {
  EXPECT_EQ(log_of([] { exported({}); }), "");
  EXPECT_THAT(log_of([] { exported({}, {}); }), HasSubstr("has no config.json"));
  const std::string lax = R"({"x": Infinity})";
  EXPECT_THAT(log_of([&] { EXPECT_EQ(exported({}, {{"default", "config.json", lax}})["config.json"], lax); }),
              HasSubstr("exported as it is"));
  const std::string latin1 = "{\"author\": \"Ren\xe9\"}";
  EXPECT_THAT(log_of([&] { exported({}, {{"default", "config.json", latin1}}); }), HasSubstr("save it as UTF-8"));
}

TEST(HfWriting, GivesEachOfSeveralModelsAFolder) {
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

TEST(HfWriting, UnpacksToWhatNoCompressionWouldHaveWritten) {
  for (const char* size : {"9000", "5GB"}) {
    const Saved packed = exported({{"max_shard_size", size}});
    const Texts plain = exported({{"max_shard_size", size}, {"compression", "none"}}).files();
    EXPECT_EQ(Unpacked(exporter(), packed).files(), plain);
    for (const auto& [name, contents] : plain) write_file(packed / name, contents);  // as `zstd -d` leaves it
    EXPECT_EQ(Unpacked(exporter(), packed).files(), plain);
  }
}

TEST(HfWriting, PlanesHaveTheirOwnSuffixAndUnpackToThePlainFiles) {
  for (const char* dtype : {"keep", "bf16", "fp16"}) {
    const Saved packed = exported({{"compression", "planes"}, {"dtype", dtype}});
    EXPECT_THAT(packed.names(), ElementsAre("config.json", "model.safetensors.planes", "tokenizer.json"));
    EXPECT_EQ(Unpacked(exporter(), packed).files(), exported({{"compression", "none"}, {"dtype", dtype}}).files());
  }
}

TEST(HfWriting, ADeltaImpliesPlanesAndRefusesNoCompression) {
  EXPECT_THAT(exported({{"delta", "last_full"}}).names(), testing::Contains("model.safetensors.planes"));
  EXPECT_THAT(failure_of([] { exporter({{"delta", "last_full"}, {"compression", "none"}}); }),
              AllOf(StartsWith("usage"), HasSubstr("a delta is always compressed")));
}

TEST(HfWriting, AShardedDeltaFromACastBaseHoldsOnlyWhatIsNew) {
  std::vector<Placed> tensors{{{.name = "a", .shape = {3001, 1001}}}, {{.name = "b", .shape = {300'001}}}};
  const Saved base(exporter({{"compression", "planes"}}), state_of({}, tensors), kAttachments);
  tensors.push_back({{.name = "new", .shape = {1000}}});
  const State state = state_of({}, tensors);
  const Saved tuned(exporter(), state, kAttachments);
  Options options{{"dtype", "bf16"}, {"max_shard_size", "1MB"}, {"compression", "none"}};
  const Saved plain(exporter(options), state, kAttachments);

  const Folder work;
  PluginPath plugins;
  Checkpoint source(FileSystem::local(), plugins, tuned.path());
  options["compression"] = "planes";
  options["delta"] = "base_model";
  options["base_model"] = base.path().string();
  Plugin plugin = exporter(options);
  EXPECT_LT(convert(FileSystem::local(), plugins, source, plugin, 2, {work / "delta"}).bytes, 6000U);

  Checkpoint delta(FileSystem::local(), plugins, work / "delta");
  unpack(FileSystem::local(), delta, {work / "unpacked"});
  for (const char* shard : {"model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"}) {
    EXPECT_TRUE(read_file(work / "unpacked" / shard) == plain[shard]) << shard;
  }

  std::filesystem::remove(work / "delta/cairn.json");
  EXPECT_THAT(failure_of([&] { const Checkpoint bare(FileSystem::local(), plugins, work / "delta"); }),
              HasSubstr("nothing says where its base is"));
}

}  // namespace
}  // namespace cairn::test
