// A job reads what it needs, once. tests/bucket/run_test.cpp counts the requests to a bucket.
#include <gmock/gmock.h>

#include "core/plain_state.h"
#include "core/read_counter.h"
#include "core/thread_group.h"
#include "repository/listing.h"

namespace cairn::test {
namespace {

class ReadCount : public testing::TestWithParam<std::string> {
 protected:
  static void declare(PlainState& state, const std::string& model) {
    const Shape shape{1'500'000};
    state.add({.model = model, .name = "w", .shape = {600'000}});
    state.add({.model = model, .name = "w", .slot = "m", .role = Role::slot, .shape = shape},
              {.shape = shape, .flat = Placement::Flat{}});
  }

  void run_job(const Mesh& mesh, Store& store, const std::function<void(PlainState&, Engine&)>& body) {
    const auto run = [&](Group& steps, Group& commits) {
      PlainState state(mesh, steps.rank());
      Engine engine(config_, mesh, steps, commits, state, {.store = store});
      body(state, engine);
    };
    ASSERT_THAT(run_ranks(mesh.size(), run), testing::Each(""));
  }

  void save(const Mesh& mesh, const std::vector<std::string>& models) {
    run_job(mesh, Store::local(), [&](PlainState& state, Engine& engine) {
      for (const std::string& model : models) declare(state, model);
      engine.resume();
      engine.finish();
    });
  }

  void train_a_tiny_model(Store& store, int64_t steps) {
    run_job({}, store, [&](PlainState& state, Engine& engine) {
      state.add({.model = "net", .name = "w", .shape = {10}});
      for (int64_t step = engine.resume().step; step < steps; ++step) {
        engine.before_update();
        engine.end_step({});
      }
      engine.finish();
    });
  }

  /// Of the files in the run whose paths have `part` in them. Links to checkpoints are not followed.
  uint64_t size_of(const std::string& part) const {
    uint64_t size = 0;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder_ / "run")) {
      if (entry.is_regular_file() && entry.path().native().find(part) != std::string::npos) size += entry.file_size();
    }
    EXPECT_GT(size, 0) << part;
    return size;
  }

  TemporaryFolder folder_;
  Config config_{.dir = folder_ / "run", .streams = {stream_of("a", GetParam(), {.steps = 1})}};
  ReadCounter disk_;
};

TEST_P(ReadCount, AResumeReadsEachByteOnceAndTheManifestTwice) {
  save({}, {"net"});
  run_job({}, disk_, [](PlainState& state, Engine& engine) {
    declare(state, "net");
    engine.resume();
  });
  for (const char* part : {"/model-", "/optim-", "/index.json", "/cairn/"}) {
    EXPECT_EQ(disk_.bytes(part), size_of(part)) << part;
  }
  // Once to choose the checkpoint, and once to load it.
  EXPECT_EQ(disk_.bytes("/cairn.json"), 2 * size_of("/cairn.json"));
}

TEST_P(ReadCount, ShardedRanksShareOnlyABlockAtTheStartAndAtTheCut) {
  save({.sharding = 2}, {"net"});
  run_job({.sharding = 2}, disk_, [](PlainState& state, Engine& engine) {
    declare(state, "net");
    engine.resume();
  });
  EXPECT_LE(disk_.bytes("/optim-"), size_of("/optim-") + (GetParam() == "ddp_full" ? 2 * kBlockSize : 0));
  EXPECT_EQ(disk_.bytes("/cairn/"), size_of("/cairn/"));
}

TEST_P(ReadCount, LoadingOneModelsWeightsReadsNothingElse) {
  save({}, {"actor", "critic"});
  config_ = {};
  run_job({}, disk_, [&](PlainState& state, Engine& engine) {
    declare(state, "actor");
    engine.resume();
    engine.load_weights(folder_ / "run/a/step-0", "actor");
  });
  uint64_t needed = 0;
  for (const char* part : {"/cairn.json", "/actor/model-", "/actor/index.json", "/attachments/actor/"}) {
    needed += size_of(part);
  }
  EXPECT_EQ(disk_.bytes(), needed);
}

TEST_P(ReadCount, AStartReadsOnlyTheManifestsOfOlderCheckpoints) {
  train_a_tiny_model(Store::local(), 6);
  train_a_tiny_model(disk_, 6);
  for (int step = 1; step < 6; ++step) {
    const std::string checkpoint = "/step-" + std::to_string(step) + "/";
    EXPECT_EQ(disk_.bytes(checkpoint), size_of(checkpoint + "cairn.json")) << checkpoint;
  }
}

TEST_P(ReadCount, AListingWithSizesReadsEachManifestOnce) {
  train_a_tiny_model(Store::local(), 6);
  const SizedListing listing = list_run_with_sizes(disk_, folder_ / "run");
  EXPECT_EQ(listing.tensor_bytes, std::vector<std::optional<uint64_t>>(6, 40));
  EXPECT_EQ(disk_.bytes(), size_of("/cairn.json"));
}

INSTANTIATE_TEST_SUITE_P(Plugins, ReadCount, testing::Values("ddp_full", "zero_sharded"),
                         [](const auto& plugin) { return plugin.param; });

TEST(KeptBlocks, VerifyingAlwaysGoesToTheStorage) {
  const TemporaryFolder folder;
  write_file(folder / "file", std::string(100, 'x'));
  ReadCounter disk;
  const FolderReader reader(disk, folder.path());
  char byte = 0;
  for (const uint64_t offset : {0, 50}) reader.read("file", std::array{cairn_range{offset, 1, &byte}});
  EXPECT_EQ(disk.bytes(), 100);
  reader.read("file", std::array{cairn_range{0, 1, nullptr}});
  EXPECT_EQ(disk.bytes(), 200);
}

}  // namespace
}  // namespace cairn::test
