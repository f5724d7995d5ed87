// Nothing is committed that its plugin cannot load.
#include "save/load_check.h"

#include <gmock/gmock.h>

#include <fstream>

#include "conformance/faulty_file_system.h"
#include "conformance/pattern.h"
#include "conformance/samples.h"
#include "convert/convert.h"
#include "convert/every_rank.h"
#include "core/plain_state.h"
#include "core/thread_group.h"
#include "plugin_api/libraries.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

class LoadCheck : public testing::Test {
 protected:
  /// Resumes, takes a step and saves. Gives each rank's error.
  std::vector<std::string> save_on(int ranks, FileSystem& storage = FileSystem::local()) {
    return run_ranks(ranks, [&](Group& steps, Group& commits) {
      const Mesh mesh{.data = ranks};
      PlainState state(mesh, steps.rank());
      for (const char* name : {"a", "b"}) state.add({.model = "default", .name = name, .shape = {300}});
      Engine engine(config_, mesh, steps, commits, state, {storage});
      engine.resume();
      engine.end_step({});
      engine.finish();
    });
  }

  TemporaryFolder folder_;
  Path saves_ = folder_ / "run/a";
  Config config_{.dir = folder_ / "run",
                 .plugin_dirs = {kBroken},
                 .streams = {{.id = "a", .plugin = "saves_on_rank_zero", .keep = {.last = 1}}}};
};

TEST_F(LoadCheck, ASaveThatLacksARanksTensorsIsNotCommittedAndPrunesNothing) {
  ASSERT_THAT(save_on(1), testing::Each(""));
  EXPECT_THAT(save_on(2), testing::Each(testing::AllOf(testing::HasSubstr("saves_on_rank_zero cannot load what it has"),
                                                       testing::HasSubstr("Use another plugin"))));
  EXPECT_THAT(checkpoints_in(saves_), testing::ElementsAre("step-1"));
  EXPECT_THAT(names_in(saves_), testing::Each(testing::Not(testing::HasSubstr("staging"))));

  config_.streams[0].plugin = "ddp_full";
  EXPECT_THAT(save_on(2), testing::Each(""));
  EXPECT_THAT(checkpoints_in(saves_), testing::ElementsAre("step-2"));
}

TEST_F(LoadCheck, EachShippedPluginsHeadersAreReadBeforeTheCommit) {
  FaultyFileSystem spoiling([](std::string_view operation, const Path& path) {
    if (operation != "open" || path.string().find(".safetensors") == std::string::npos) return;
    write_file(path, std::string(std::filesystem::file_size(path), 'x'));
  });
  for (const char* plugin : {"ddp_full", "zero_sharded", "hf_export"}) {
    config_.streams[0].plugin = plugin;
    EXPECT_THAT(save_on(1, spoiling), testing::Each(testing::HasSubstr("cannot load what it has just written")));
    EXPECT_THAT(checkpoints_in(saves_), testing::IsEmpty());
  }
}

TEST_F(LoadCheck, AFileThatSomethingElseDeletesIsNotBlamedOnThePlugin) {
  FaultyFileSystem meddler([](std::string_view operation, const Path& path) {
    if (operation == "sync" && path.extension() == ".safetensors") std::filesystem::remove(path);
  });
  config_.streams[0].plugin = "ddp_full";
  EXPECT_THAT(save_on(2, meddler), testing::Each(testing::HasSubstr("that nothing else deletes from it")));
}

TEST_F(LoadCheck, AConversionThatCannotBeLoadedLeavesTheOldDestination) {
  ASSERT_THAT(save_on(1), testing::Each(""));
  PluginPath plugins(config_.plugin_dirs);
  const auto convert_on = [&](int ranks) {
    Checkpoint source(FileSystem::local(), plugins, saves_ / "step-1");
    Plugin plugin(plugins.load("saves_on_rank_zero"));
    convert(FileSystem::local(), plugins, source, plugin, ranks, {folder_ / "converted", true});
  };
  convert_on(1);
  EXPECT_THAT([&] { convert_on(2); }, Fails(Error::Kind::damaged, "cannot load what it has just written"));
  EXPECT_EQ(read_manifest(FileSystem::local(), folder_ / "converted").catalog->mesh().size(), 1);
}

uint64_t bytes_read_by_this_process() {
  std::string label;
  uint64_t bytes = 0;
  std::ifstream("/proc/self/io") >> label >> bytes;
  return bytes;
}

TEST_F(LoadCheck, ReadsNextToNoneOfTheData) {
  std::vector<TensorInfo> weights;
  for (const char* name : {"a", "b", "c", "d"})
    weights.push_back({.model = "default", .name = name, .shape = {1 << 18}});
  const auto catalog = place_on_mesh(weights, {.sharding = 2});
  const auto pattern = [&](const std::vector<Item>& items) { return std::make_unique<PatternItems>(*catalog, items); };
  for (const char* name : {"ddp_full", "zero_sharded"}) {
    Plugin plugin(PluginPath().load(name));
    Manifest manifest;
    write_as_every_rank(FileSystem::local(), folder_ / name, plugin, catalog, pattern, {}, manifest);
    const uint64_t before = bytes_read_by_this_process();
    check_all_loads(FileSystem::local(), folder_ / name, plugin.library(), manifest.catalog, nullptr);
    const uint64_t bytes = bytes_read_by_this_process() - before;
    EXPECT_GT(bytes, kDirectAlignment) << name;
    EXPECT_LT(bytes, catalog->bytes() / 32) << name;
  }
}

}  // namespace
}  // namespace cairn::test
