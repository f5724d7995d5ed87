// Exports of a run that trains in bf16, with fp32 masters.
#include <gmock/gmock.h>

#include "conformance/pattern.h"
#include "convert/convert.h"
#include "core/plain_state.h"
#include "core/thread_group.h"
#include "state/cast.h"
#include "store/file_system.h"

namespace cairn::test {
namespace {

const TensorInfo kHalfWeight{.model = "default", .name = "w", .dtype = kBfloat16, .shape = {7, 5}};
const TensorInfo kItsMaster{.model = "default", .name = "w", .slot = "master", .role = Role::master, .shape = {7, 5}};
const TensorInfo kFrozenWeight{.model = "default", .name = "frozen", .dtype = kBfloat16, .shape = {4}, .frozen = true};

class ExportDtypes : public testing::Test {
 protected:
  /// Three ranks share the master. Each tensor has a pattern of its own.
  void save_with(const Stream& exported) {
    const Config config{.dir = folder_ / exported.id, .streams = {stream_of("state", "zero_sharded"), exported}};
    const auto train = [&](Group& steps, Group& commits) {
      const Mesh mesh{.sharding = 3};
      PlainState state(mesh, steps.rank());
      state.add(kHalfWeight);
      state.add(kFrozenWeight);
      state.add(kItsMaster, {.shape = kItsMaster.shape, .flat = Placement::Flat{}});
      state.fill();
      Engine engine(config, mesh, steps, commits, state);
      engine.resume();
      engine.end_step({.metrics = {{"loss", 1}}});
      engine.before_update();
      engine.end_step({.metrics = {{"loss", 1}}});
      engine.finish();
    };
    ASSERT_THAT(run_ranks(3, train), testing::Each(""));
  }

  Manifest convert_to(const std::string& dtype, const Path& from, const Path& to) {
    Checkpoint source(FileSystem::local(), plugins_, from);
    Plugin plugin(plugins_.load("hf_export"), {{"dtype", dtype}});
    return convert(FileSystem::local(), plugins_, source, plugin, 1, {to});
  }

  /// Whether the export has the elements of `source` under the name of the weight.
  bool holds(const Path& path, const TensorInfo& source, Dtype dtype) {
    Checkpoint checkpoint(FileSystem::local(), plugins_, path);
    const size_t tensor = checkpoint.catalog().find("default", source.name).value();
    std::vector<std::byte> bytes(checkpoint.catalog()[tensor].bytes());
    checkpoint.reader().read({{tensor, Slice::whole(source.shape), bytes.data()}});
    return bytes == pattern_of(source, Slice::whole(source.shape), dtype);
  }

  TemporaryFolder folder_;
  PluginPath plugins_;
};

TEST_F(ExportDtypes, Fp32IsTheMastersInEveryMode) {
  const std::vector<Stream> streams{{.id = "sync", .mode = SaveMode::sync},
                                    {.id = "async", .mode = SaveMode::async},
                                    {.id = "overlap", .mode = SaveMode::overlap},
                                    {.id = "limited", .mode = SaveMode::overlap, .staging_limit = 64}};
  for (Stream stream : streams) {
    stream.plugin = "hf_export";
    stream.every.steps = 1;
    stream.options["dtype"] = "fp32";
    save_with(stream);
    const Path exported = folder_ / stream.id / stream.id / "step-1";
    EXPECT_TRUE(holds(exported, kItsMaster, kFloat32)) << stream.id;
    EXPECT_TRUE(holds(exported, kFrozenWeight, kFloat32)) << "a weight with no master is widened";
  }
}

TEST_F(ExportDtypes, AConversionTakesTheMastersOnlyForAWiderDtype) {
  save_with(stream_of("kept", "hf_export"));
  EXPECT_TRUE(holds(folder_ / "kept/kept/step-2", kHalfWeight, kBfloat16));
  convert_to("fp32", folder_ / "kept/state/step-2", folder_ / "wide");
  EXPECT_TRUE(holds(folder_ / "wide", kItsMaster, kFloat32));
  convert_to("fp16", folder_ / "kept/state/step-2", folder_ / "narrow");
  EXPECT_TRUE(holds(folder_ / "narrow", kHalfWeight, kFloat16));
}

TEST_F(ExportDtypes, MetricsKeepTheDtypeThatTheyWereMeasuredInThroughEveryCast) {
  save_with({.id = "cast", .plugin = "hf_export", .options = {{"dtype", "fp16"}}});
  const Path state = folder_ / "cast/state/step-2";
  const Path cast = folder_ / "cast/cast/step-2";
  EXPECT_EQ(read_summary(FileSystem::local(), state).metrics_dtype, "");
  EXPECT_EQ(read_summary(FileSystem::local(), cast).metrics_dtype, "bfloat16");
  EXPECT_EQ(convert_to("bf16", state, folder_ / "same").metrics_dtype, "");
  EXPECT_EQ(convert_to("fp32", state, folder_ / "once").metrics_dtype, "bfloat16");
  EXPECT_EQ(convert_to("fp32", cast, folder_ / "twice").metrics_dtype, "bfloat16");
}

}  // namespace
}  // namespace cairn::test
