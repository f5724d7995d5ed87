// What the first release wrote, every later one must verify, load and resume.
#include <gmock/gmock.h>

#include "convert/convert.h"
#include "core/plain_state.h"
#include "golden/golden.h"
#include "manifest/verify.h"
#include "repository/resolve.h"
#include "store/file_system.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

struct Kept {
  std::string name;
  std::string checkpoint;
  std::string tensor_file;  ///< one that shows its plugin and compression

  friend void PrintTo(const Kept& kept, std::ostream* out) { *out << kept.name; }
};

const std::vector<Kept> kResumable{
    {"ddp_full", "gpt2/ddp_full/step-12", "default/optim-00001-of-00001.safetensors"},
    {"zero_sharded", "llama/zero_sharded/step-12", "default/optim-rank1-shard0.safetensors"}};
const std::vector<Kept> kExports{{"none", "llama/none/step-12", "model-00002-of-00002.safetensors"},
                                 {"zstd", "llama/zstd/step-12", "model.safetensors.zst"},
                                 {"zstd_frames", "long/zstd/step-0", "model.safetensors.zst"},
                                 {"planes_bf16", "fresh/bf16/step-1", "model.safetensors.planes"},
                                 {"planes_bf16_trained", "llama/last_full/step-6", "model.safetensors.planes"},
                                 {"planes_fp16", "wide/planes/step-1", "model.safetensors.planes"},
                                 {"planes_fp32", "fresh/fp32/step-1", "model.safetensors.planes"},
                                 {"planes_fp32_trained", "gpt2/planes/step-12", "model.safetensors.planes"},
                                 {"planes_chunks", "long/planes/step-0", "model.safetensors.planes"},
                                 {"delta_last_full", "llama/last_full/step-12", "model.safetensors.planes"},
                                 {"delta_base_model", "tuned/base_model/step-1", "model.safetensors.planes"}};

class GoldenCheckpoint : public testing::TestWithParam<Kept> {
 protected:
  FileSystem& storage_ = FileSystem::local();
  Golden golden_;
  Path path_ = golden_ / GetParam().checkpoint;
  Digests expected_ = golden_.expected(GetParam().checkpoint);
};
INSTANTIATE_TEST_SUITE_P(Resumable, GoldenCheckpoint, testing::ValuesIn(kResumable));
INSTANTIATE_TEST_SUITE_P(Export, GoldenCheckpoint, testing::ValuesIn(kExports));

TEST_P(GoldenCheckpoint, VerifiesAndLoadsUntilAByteIsChanged) {
  const Manifest manifest = read_manifest(storage_, path_);
  EXPECT_THAT(find_damage(storage_, path_, manifest), testing::IsEmpty());
  EXPECT_EQ(content_hash(manifest.files), manifest.content);
  EXPECT_EQ(manifest.base.has_value(), GetParam().name.starts_with("delta"));
  EXPECT_EQ(digests_in(path_), expected_);

  flip_byte(path_ / GetParam().tensor_file, 100);
  EXPECT_THAT(find_damage(storage_, path_, manifest), testing::ElementsAre(testing::HasSubstr(GetParam().tensor_file)));
}

class GoldenExport : public GoldenCheckpoint {};
INSTANTIATE_TEST_SUITE_P(Export, GoldenExport, testing::ValuesIn(kExports));

TEST_P(GoldenExport, UnpacksToAFolderThatNeedsNoManifest) {
  PluginPath plugins;
  Checkpoint packed(storage_, plugins, path_);
  unpack(storage_, packed, {golden_ / "plain"});
  std::filesystem::remove(golden_ / "plain/cairn.json");
  EXPECT_EQ(digests_in(golden_ / "plain"), expected_);
}

class GoldenRun : public GoldenCheckpoint {};
INSTANTIATE_TEST_SUITE_P(Resumable, GoldenRun, testing::ValuesIn(kResumable));

TEST_P(GoldenRun, ResumesAndGoesOnInItsLineage) {
  const Path stream = path_.parent_path();
  const Manifest old = read_manifest(storage_, path_);
  PlainState state;
  for (const TensorInfo& tensor : old.catalog->entries()) {
    if (!tensor.tied()) state.add(tensor);
  }
  // With no checkpoint to fall back on, the run's id can come only from its record.
  EXPECT_EQ(read_run_record(storage_, stream.parent_path()).value().id, old.run);

  Alone group;
  const Config config{.dir = stream.parent_path(), .streams = {stream_of(old.stream, old.plugin)}};
  Engine engine(config, {}, group, group, state);
  EXPECT_EQ(Progress(engine.resume()), (Progress{.step = 12, .epoch = 1, .epoch_step = 4}));
  Digests resumed;
  for (const auto& [declaration, slice, bytes] : state.tensors)
    resumed[declaration.info.key()] = digest_of(declaration.info, bytes);
  EXPECT_EQ(resumed, expected_);

  engine.end_step({});
  engine.finish();
  const Summary next = read_summary(storage_, stream / "step-13");
  EXPECT_EQ(next.run, old.run);
  EXPECT_EQ(next.lineage.branch, old.lineage.branch);
  EXPECT_GT(next.sequence, old.sequence);
}

// They are two of 1.0's, after `cairn convert --plugin PLUGIN --world-size 2 --option compression=planes`.
TEST(GoldenCompressedState, VerifiesLoadsAndConvertsToPlainFiles) {
  const Golden first_release;
  const Golden golden("1.4");
  FileSystem& storage = FileSystem::local();
  PluginPath plugins;
  for (const Kept& source : kResumable) {
    const Path path = golden / source.name;
    const Digests expected = first_release.expected(source.checkpoint);
    EXPECT_THAT(find_damage(storage, path, read_manifest(storage, path)), testing::IsEmpty());
    EXPECT_EQ(digests_in(path), expected);

    Checkpoint compressed(storage, plugins, path);
    const Path plain = golden / ("plain_" + source.name);
    EXPECT_THAT([&] { unpack(storage, compressed, {plain}); }, Fails(Error::Kind::usage, "`--plugin " + source.name));
    Plugin plugin(plugins.load(source.name));
    EXPECT_TRUE(convert(storage, plugins, compressed, plugin, 1, {plain}).resumable);
    EXPECT_THAT(read_file(plain / "cairn.json"), testing::HasSubstr("\"format\": 1,"));
    EXPECT_EQ(digests_in(plain), expected);
  }
}

// make_model_folders.py wrote these.
TEST(GoldenModelFolders, VerifyLoadAndConvertToTheirOwnNames) {
  const std::map<std::string, std::vector<std::string>> files{
      {"small_floats", {"model.safetensors"}},
      {"small_floats_state", {"style.safetensors"}},
      {"adapter", {"adapter_model.safetensors", "adapter_config.json"}},
      {"pipeline",
       {"unet/diffusion_pytorch_model.ema.safetensors", "model_index.json", "scheduler/scheduler_config.json"}},
      {"one_shard", {"model-00001-of-00002.safetensors"}}};
  const Golden golden("1.5");
  FileSystem& storage = FileSystem::local();
  PluginPath plugins;
  for (const auto& [name, expected_files] : files) {
    const Path path = golden / name;
    EXPECT_THAT(read_file(path / "cairn.json"), testing::HasSubstr("\"format\": 4,"));
    EXPECT_THAT(find_damage(storage, path, read_manifest(storage, path)), testing::IsEmpty());
    EXPECT_EQ(digests_in(path), golden.expected(name));

    Checkpoint stored(storage, plugins, path);
    Plugin plugin(plugins.load("hf_export"), {{"compression", "none"}});
    const Path plain = golden / ("plain_" + name);
    convert(storage, plugins, stored, plugin, 1, {plain});
    EXPECT_EQ(digests_in(plain), golden.expected(name));
    for (const std::string& file : expected_files) EXPECT_TRUE(std::filesystem::exists(plain / file)) << file;
  }
}

// No file that is small enough to keep here has a second block.
static_assert(kBlockSize == 1 << 20, "the manifests of format 1 have a checksum for each MiB");

}  // namespace
}  // namespace cairn::test
