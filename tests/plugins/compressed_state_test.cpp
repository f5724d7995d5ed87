// ddp_full and zero_sharded with compression = "planes".

#include <gmock/gmock.h>

#include <fstream>

#include "plugin_api/round_trip.h"
#include "save/load_check.h"

namespace cairn::test {
namespace {

/// Counts the bytes that the process reads while `body` runs.
uint64_t bytes_read_by(const std::function<void()>& body) {
  const auto so_far = [] {
    std::string label;
    uint64_t bytes = 0;
    std::ifstream("/proc/self/io") >> label >> bytes;
    return bytes;
  };
  const uint64_t before = so_far();
  body();
  return so_far() - before;
}

uint64_t stored_size_of(const Saved& saved) {
  uint64_t size = 0;
  for (const FileRecord& file : saved.manifest.files) size += file.size;
  return size;
}

class CompressedState : public testing::TestWithParam<std::string> {
 protected:
  static Plugin compressing() { return plugin_of(GetParam(), {{"compression", "planes"}}); }

  static State small_state() {
    return state_of({.sharding = 2},
                    {{{.name = "w", .dtype = kBfloat16, .shape = {40, 30}}},
                     {{.name = "w", .slot = "exp_avg", .role = Role::slot, .shape = {40, 30}}, kSharded}});
  }

  /// Weights of 400 kB, so that each is one chunk and few of them end where a block does.
  static State weights_of_one_chunk(int count) {
    std::vector<Placed> tensors;
    tensors.reserve(count);
    for (int i = 0; i < count; ++i) tensors.push_back({{.name = std::to_string(i), .shape = {100'000}}});
    return state_of({}, tensors);
  }
};
INSTANTIATE_TEST_SUITE_P(Resumable, CompressedState, testing::Values("ddp_full", "zero_sharded"),
                         [](const auto& info) { return info.param; });

TEST_P(CompressedState, HasThePlainFilesNamesWithASuffixAndTheSameBytesEachTime) {
  const Saved plain(plugin_of(GetParam()), small_state());
  const Saved compressed(compressing(), small_state());
  std::vector<std::string> names = plain.names();
  for (std::string& name : names) name += name.ends_with(".safetensors") ? ".planes" : "";
  EXPECT_EQ(compressed.names(), names);
  EXPECT_EQ(compressed["default/index.json"], plain["default/index.json"]);
  EXPECT_EQ(compressed.files(), Saved(compressing(), small_state()).files());
}

TEST_P(CompressedState, AloneRaisesTheManifestsFormat) {
  const auto manifest_of = [](const Saved& saved) { return encode_manifest(saved.manifest); };
  using testing::HasSubstr;
  EXPECT_THAT(manifest_of({compressing(), small_state()}), HasSubstr("\"format\": 3,"));
  EXPECT_THAT(manifest_of({plugin_of(GetParam()), small_state(), {{"default", "a.safetensors.planes", "x"}}}),
              HasSubstr("\"format\": 1,"));
  EXPECT_THAT(manifest_of({plugin_of("hf_export", {{"compression", "planes"}}), small_state()}),
              HasSubstr("\"format\": 1,"));
}

TEST_P(CompressedState, IsReadOnceByALoadAndHardlyAtAllBeforeTheCommit) {
  const State state = weights_of_one_chunk(80);
  const Saved saved(compressing(), state);
  const uint64_t size = stored_size_of(saved);
  ASSERT_GT(size, 16 * kBlockSize);

  std::vector<Opened::Wanted> wanted;
  for (const TensorInfo& tensor : state->entries()) wanted.push_back({tensor.key(), Slice::whole(tensor.shape)});
  std::vector<std::string> loaded;
  const uint64_t by_load = bytes_read_by([&] { loaded = Opened(saved).read(wanted); });
  EXPECT_GE(by_load, size);
  EXPECT_LT(by_load, size + (size / 10));
  for (size_t i = 0; i < wanted.size(); ++i) EXPECT_TRUE(loaded[i] == true_bytes(state, wanted[i].key)) << i;

  const Loaded library = library_of(GetParam());
  const std::vector<Item> items = compressing().plan(CatalogView(state, 0));
  Store& store = FileSystem::local();
  EXPECT_LT(bytes_read_by([&] { check_all_loads(store, saved.path(), *library, state, nullptr); }), size / 20);
  EXPECT_LT(bytes_read_by([&] { check_items_load(store, saved.path(), *library, state, *state, items, nullptr); }),
            size / 20);
}

TEST_P(CompressedState, IsNotCommittedIfAnyOfItsFilesCannotBeRead) {
  const State state = state_of({}, {{{.name = "a", .shape = {9}}}, {{.name = "b", .shape = {9}}}});
  const auto one_file_each = [] { return plugin_of(GetParam(), {{"compression", "planes"}, {"max_shard_size", "1"}}); };
  const std::vector<Item> items = one_file_each().plan(CatalogView(state, 0));
  for (const Item& item : items) {
    const Saved saved(one_file_each(), state);
    std::filesystem::resize_file(saved / (item.label + ".planes"), 20);
    EXPECT_THAT(failure_of([&] {
                  check_items_load(FileSystem::local(), saved.path(), *library_of(GetParam()), state, *state, items,
                                   nullptr);
                }),
                testing::HasSubstr(item.label + ".planes is truncated"));
  }
}

}  // namespace
}  // namespace cairn::test
