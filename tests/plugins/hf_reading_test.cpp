// Reading model folders, Cairn's own and a stranger's.
#include <gmock/gmock.h>

#include "plugins/hf_exports.h"
#include "plugins/safetensors_bytes.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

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

TEST(HfReading, ReportsItsOwnSideFilesAndAllAStrangersButOtherWeights) {
  const Saved folder =
      exported({{"max_shard_size", "9000"}},
               {{"default", "config.json", "{}"}, {"default", "model.onnx", ""}, {"default", "notes.txt", ""}});
  EXPECT_THAT(keys_of(Opened(folder).attachments()),
              ElementsAre("default/config.json", "default/model.onnx", "default/notes.txt"));
  EXPECT_THAT(keys_of(without_manifest(folder).attachments()), ElementsAre("default/config.json", "default/notes.txt"));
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
        Texts{{"pytorch_model.bin", ""}, {"config.json", "{}"}, {"value_head.safetensors", ""}},
        Texts{{"adapter_model.bin", ""}, {"adapter_config.json", "{}"}},
        Texts{{"last.ckpt", ""}, {"config.json", "{}"}},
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
      {{{"config.json", "{}"}}, "usage", "has neither model.safetensors nor"},
      {{{"model-00001-of-00002.safetensors", good}}, "usage", "but not their index"},
      {{{"model_index.json", "{}"}, {"unet/config.json", "{}"}}, "usage", "no part of the pipeline"},
      {{{"model.safetensors", file_with_tensor("w", "ok", "F2")}}, "usage", "'F2'"},
      {{{"model.safetensors", file_with_tensor("w", "ok", "F6_E2M3")}}, "usage", "do not end on a byte"},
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
