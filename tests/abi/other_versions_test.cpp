// Plugins built on the frozen 1.0 headers, and on those of a later minor version, in today's host.
// tests/conformance puts the same four through the suite.
#include <gmock/gmock.h>

#include "checkpoint/side_files.h"
#include "checkpoint/stored_items.h"
#include "convert/convert.h"
#include "convert/every_rank.h"
#include "core/plain_state.h"
#include "core/thread_group.h"
#include "plugin_api/libraries.h"
#include "plugins/safetensors_bytes.h"
#include "store/file_system.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

using testing::Each;
using testing::IsEmpty;

class OtherVersion : public testing::TestWithParam<std::string> {
 protected:
  static std::string plugin(const std::string& kind) { return GetParam() + "_" + kind; }

  Config config_of(const Stream& stream) const {
    return {.dir = folder_ / "run", .plugin_dirs = {kOtherVersions}, .streams = {stream}};
  }

  /// Runs `body` on each rank of a job that has a weight and a sharded slot, and expects no error.
  static void on_ranks(int ranks, const Config& config, const std::function<void(Engine&, PlainState&)>& body) {
    const auto job = [&](Group& steps, Group& commits) {
      const Mesh mesh{.sharding = ranks};
      PlainState state(mesh, steps.rank());
      const Shape shape{7, 5};
      state.add({.model = "default", .name = "w", .dtype = kBfloat16, .shape = shape});
      state.add({.model = "default", .name = "w", .slot = "exp_avg", .role = Role::slot, .shape = shape},
                {.shape = shape, .flat = Placement::Flat{}});
      Engine engine(config, mesh, steps, commits, state);
      body(engine, state);
    };
    EXPECT_THAT(run_ranks(ranks, job), Each(""));
  }

  TemporaryFolder folder_;
};
INSTANTIATE_TEST_SUITE_P(Abi, OtherVersion, testing::Values("frozen", "newer"),
                         [](const auto& info) { return info.param; });

TEST(OlderPlugin, IsNotGivenADtypeThatItCannotKnow) {
  PluginPath plugins({kOtherVersions});
  const auto catalog = std::make_shared<Catalog>(
      Mesh{}, std::vector<RankList>{{0}},
      std::vector<Catalog::Entry>{
          {{.model = "default", .name = "w", .dtype = {CAIRN_FLOAT4_E2M1FN, 8}, .shape = {2}}, {Catalog::Holding{}}}});
  Plugin older(plugins.load("frozen_slices"));
  EXPECT_THAT([&] { older.plan(CatalogView(catalog, 0)); }, Fails(Error::Kind::usage, "too old to know"));
  EXPECT_EQ(Plugin(plugins.load("newer_slices")).plan(CatalogView(catalog, 0)).size(), 1U);
}

TEST_P(OtherVersion, SavesOnTwoRanksAndResumesOnThree) {
  Stream stream = stream_of("saves", plugin("slices"));
  stream.options = {{"flag", true}, {"text", "given"}, {"size", "2MB"}};
  on_ranks(2, config_of(stream), [](Engine& engine, PlainState& state) {
    engine.resume();
    state.fill();
    engine.end_step({});
    engine.finish();
  });
  EXPECT_EQ(read_file(folder_ / "run/saves/step-1/notes"), "1 -3 0.5 given 2000000\n0 0 0 0\n0 0 0 1\n");
  on_ranks(3, config_of(stream), [](Engine& engine, PlainState& state) {
    EXPECT_EQ(engine.resume().step, 1);
    EXPECT_THAT(state.wrong(), IsEmpty());
  });
}

TEST_P(OtherVersion, StoresDifferencesFromTheBaseThatItChose) {
  on_ranks(1, config_of(stream_of("saves", plugin("deltas"), {.steps = 1})), [](Engine& engine, PlainState& state) {
    engine.resume();
    state.fill();
    for (int step = 0; step < 3; ++step) engine.end_step({});
    engine.finish();
  });
  const Path saves = folder_ / "run/saves";
  EXPECT_THAT(read_file(saves / "step-2/tensors/0.0"), Each('\0'));
  EXPECT_FALSE(read_summary(FileSystem::local(), saves / "step-3").base);
  EXPECT_THAT(read_file(saves / "step-2/default-config.json"), testing::HasSubstr("model_type"));

  on_ranks(1, {.plugin_dirs = {kOtherVersions}}, [&](Engine& engine, PlainState& state) {
    state.tensors.pop_back();
    engine.load_weights(saves / "step-2", "");
    EXPECT_THAT(state.wrong(), IsEmpty());
  });
}

TEST_P(OtherVersion, ReadsAndUnpacksAFolderWithNoManifest) {
  write_file(folder_ / "plain/bytes", "abc");
  PluginPath plugins({kOtherVersions});
  const auto library = plugins.load(plugin("deltas"));
  Checkpoint plain(FileSystem::local(), plugins, folder_ / "plain");
  EXPECT_EQ(plain.reader().plugin().library().name(), library->name());
  std::string bytes(2, '?');
  plain.reader().read({{0, {{0}, {3}, 1, 3}, reinterpret_cast<std::byte*>(bytes.data())}});
  EXPECT_EQ(bytes, "bc");
  EXPECT_THAT(read_side_files(plain), testing::ElementsAre(testing::FieldsAre("default", "copy", "abc")));

  testing::internal::CaptureStderr();
  unpack(FileSystem::local(), plain, {folder_ / "unpacked"});
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("only without its cairn.json. Delete that"));
  EXPECT_EQ(read_file(folder_ / "unpacked/bytes"), "abc");
  std::filesystem::remove(folder_ / "unpacked/cairn.json");
  EXPECT_EQ(Checkpoint(FileSystem::local(), plugins, folder_ / "unpacked").catalog().bytes(), 3U);

  const auto naming = [&](const Path& path) { return [=] { Plugin(library, {{"folder", path.string()}}); }; };
  EXPECT_NO_THROW(naming(folder_ / "plain")());
  EXPECT_THAT(naming(folder_.path()), Fails(Error::Kind::damaged, "bytes is missing"));
}

TEST_P(OtherVersion, IsGivenOnlyPlainNamesAndNestedOnesAreKeptOrNamed) {
  write_file(folder_ / "in/model.safetensors", file_with_tensor("w"));
  write_file(folder_ / "in/config.json", "{}");
  write_file(folder_ / "in/1_Pooling/config.json", "[]");
  PluginPath plugins({kOtherVersions});
  const auto convert_with = [&](const std::string& kind) {
    Checkpoint source(FileSystem::local(), plugins, folder_ / "in");
    Plugin writer(plugins.load(plugin(kind)));
    Manifest manifest;
    testing::internal::CaptureStderr();
    write_as_every_rank(
        FileSystem::local(), folder_ / kind, writer, source.reader().catalog(),
        [&](const std::vector<Item>& items) { return std::make_unique<StoredItems>(source, items); },
        read_side_files(source), manifest);
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_EQ(convert_with("slices"), "");
  EXPECT_EQ(read_file(folder_ / "slices/cairn/attachments/default/1_Pooling/config.json"), "[]");
  EXPECT_THAT(convert_with("deltas"), testing::HasSubstr("left out: default/1_Pooling/config.json\n"));
  EXPECT_THAT(names_in(folder_ / "deltas"), testing::ElementsAre("default-config.json", "tensors"));
}

TEST(NewerMinorVersion, HasLongerStructsAndGetsAnOptionOfAnUnknownTypeAsText) {
  const auto library = PluginPath({kOtherVersions}).load("newer_slices");
  EXPECT_EQ(library->table().abi_minor, CAIRN_ABI_MINOR + 1);
  EXPECT_GT(library->table().size, sizeof(cairn_plugin));
  EXPECT_GT(library->options().at(0).size, sizeof(cairn_option));
  EXPECT_NO_THROW(Plugin(library, {{"list", "1,2"}}));
  EXPECT_THAT([&] { Plugin(library, {{"list", "1"}}); }, Fails(Error::Kind::usage, "that is no list"));
}

}  // namespace
}  // namespace cairn::test
