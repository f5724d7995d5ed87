// What all three plugins promise, and the layouts of the two resumable ones.

#include <gmock/gmock.h>

#include "encoding/little_endian.h"
#include "plugin_api/random_slices.h"
#include "plugin_api/round_trip.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

State random_state(std::mt19937& random) {
  const auto up_to = [&](int most) { return static_cast<int>(random_between(random, 1, most)); };
  const Mesh mesh{.data = up_to(2), .tensor = up_to(2), .sharding = up_to(3)};
  std::vector<Placed> tensors;
  for (int i = 0; i < 20; ++i) {
    const Shape shape = random_shape(random);
    Rule rule = random() % 2 == 0 ? kSharded : Rule{};
    if (!shape.empty() && random() % 2 == 0) rule.split = static_cast<int>(random() % shape.size());
    tensors.push_back({{.model = random() % 3 == 0 ? "critic" : "actor",
                        .name = "../\"\\\n\u00e9." + std::to_string(i),
                        .role = static_cast<Role>(random() % kRoleNames.size()),
                        .dtype = kDtypes[random() % kDtypes.size()].dtype,
                        .shape = shape},
                       rule});
  }
  return state_of(mesh, tensors);
}

State training_state() {
  return state_of({.sharding = 2}, {{{.name = "w", .shape = {4, 3}}},
                                    {{.name = "b", .role = Role::buffer, .shape = {3}}},
                                    {{.name = "w", .slot = "exp_avg", .role = Role::slot, .shape = {4, 3}}, kSharded},
                                    {.info = {.name = "replay", .role = Role::other, .shape = {}}, .ranks = {1}},
                                    {{.name = "head", .shape = {4, 3}, .tied_to = "w"}}});
}

/// Weights named a, b, c and so on, of these many float32 elements.
State weights(const Mesh& mesh, const std::vector<int64_t>& sizes, const Rule& rule = {}) {
  std::vector<Placed> tensors;
  tensors.reserve(sizes.size());
  for (const int64_t size : sizes) {
    tensors.push_back({{.name = std::string(1, static_cast<char>('a' + tensors.size())), .shape = {size}}, rule});
  }
  return state_of(mesh, tensors);
}

std::vector<uint64_t> planned_bytes(Plugin plugin, const State& state) {
  std::vector<uint64_t> bytes(state->mesh().size());
  for (int rank = 0; rank < state->mesh().size(); ++rank) {
    for (const Item& item : plugin.plan(CatalogView(state, rank))) bytes[rank] += item.bytes();
  }
  return bytes;
}

std::string first_named(const Folder& folder, const std::string& prefix) {
  return folder.files().lower_bound(prefix)->first;
}

/// In a plain safetensors file.
int tensor_count(const std::string& file) {
  const std::string header = file.substr(sizeof(uint64_t), plugin::little_endian_at<uint64_t>(file, 0));
  int count = 0;
  for (size_t at = 0; (at = header.find("\"data_offsets\"", at + 1)) != std::string::npos;) ++count;
  return count;
}

class EveryPlugin : public testing::TestWithParam<std::string> {
 protected:
  static Plugin by_default() { return plugin_of(GetParam()); }

  /// `plainest` picks the other value of the plugin's own option: no compression, or one writer.
  static Plugin with_shards_of(const Value& size, bool plainest) {
    std::map<std::string, Value> options{{"max_shard_size", size}};
    if (plainest && GetParam() == "hf_export") options["compression"] = "none";
    if (plainest && GetParam() != "hf_export") options["writers"] = "rank0";
    return plugin_of(GetParam(), options);
  }
};
INSTANTIATE_TEST_SUITE_P(Shipped, EveryPlugin, testing::Values("ddp_full", "zero_sharded", "hf_export"),
                         [](const auto& info) { return info.param; });

TEST_P(EveryPlugin, ReadsAnySliceWhateverTheOptions) {
  for (uint32_t seed = 0; seed < 16; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const Value size = seed % 2 == 0 ? "4500" : "1GB";
    const Saved saved(seed < 12 ? with_shards_of(size, seed % 3 == 0)
                                : plugin_of(GetParam(), {{"max_shard_size", size}, {"compression", "planes"}}),
                      random_state(random));
    std::vector<Opened::Wanted> wanted;
    std::vector<std::string> expected;
    for (const TensorInfo& tensor : saved.manifest.catalog->entries()) {
      for (const Slice& slice : {Slice::whole(tensor.shape), random_slice(random, tensor.shape)}) {
        wanted.push_back({tensor.key(), slice, tensor.model});
        expected.push_back(true_bytes(tensor, slice));
      }
    }
    ASSERT_FALSE(wanted.empty());
    ASSERT_EQ(Opened(saved).read(wanted), expected);
  }
}

TEST_P(EveryPlugin, ExceedsMaxShardSizeOnlyForOneTensorThatIsLarger) {
  // Even half of the third weight is beyond every limit, and all of any other is well within.
  const State state = weights({.sharding = 2}, {2000, 1, 60'000, 2500, 900, 3000, 0, 2999, 1500, 2800, 700}, kSharded);
  const std::vector<std::pair<Value, uint64_t>> limits{
      {"0.02MB", 20'000}, {"24KiB", 24'576}, {int64_t{17'001}, 17'001}};
  for (const auto& [given, limit] : limits) {
    SCOPED_TRACE(limit);
    const Saved saved(with_shards_of(given, GetParam() == "hf_export"), state);
    int oversized = 0;
    int shared = 0;
    for (const auto& [name, file] : saved.files()) {
      if (!name.ends_with(".safetensors")) continue;
      shared += tensor_count(file) > 1 ? 1 : 0;
      if (file.size() <= limit) continue;
      ++oversized;
      EXPECT_EQ(tensor_count(file), 1) << name;
      EXPECT_THAT(file.substr(0, 4096), HasSubstr(R"("c":{"dtype")")) << name;
    }
    EXPECT_EQ(oversized, GetParam() == "zero_sharded" ? 2 : 1);
    EXPECT_GT(shared, 1);
  }
}

TEST_P(EveryPlugin, OpensOnlyTheFilesThatHoldWhatIsWanted) {
  // Each of these weights fills a shard, and the ranks have one each.
  const Saved saved(with_shards_of("9kB", false), weights({.data = 8}, std::vector<int64_t>(8, 1000)));
  ASSERT_EQ(saved.names().size(), 9U);
  Opened opened(saved);
  opened.read({{"c", {{0}, {1000}, 5, 9}}, {"g", {{990}, {10}, 0, 10}}});
  EXPECT_THAT(keys_of(opened.take_reads()),
              testing::UnorderedElementsAre(HasSubstr("index.json"), testing::ContainsRegex("-00003-|-rank2-"),
                                            testing::ContainsRegex("-00007-|-rank6-")));
}

TEST_P(EveryPlugin, StreamsATensorLargerThanOneLoan) {
  const State state = state_of({}, {{{.name = "w", .dtype = kFloat64, .shape = {1100, 1000}}}});
  const Saved saved(by_default(), state);
  EXPECT_TRUE(Opened(saved).read_whole("w") == true_bytes(state, "w"));
}

TEST_P(EveryPlugin, RefusesANameThatSafetensorsReservesOnEveryRank) {
  const State state = state_of({.data = 2}, {{{.name = "__metadata__", .shape = {1}}}});
  for (const int rank : {0, 1}) {
    EXPECT_THAT(failure_of([&] { by_default().plan(CatalogView(state, rank)); }),
                AllOf(StartsWith("usage"), HasSubstr("__metadata__"), HasSubstr("rename")));
  }
}

class ResumablePlugin : public EveryPlugin {
 protected:
  static Plugin on_rank0() { return plugin_of(GetParam(), {{"writers", "rank0"}}); }
};
INSTANTIATE_TEST_SUITE_P(Shipped, ResumablePlugin, testing::Values("ddp_full", "zero_sharded"),
                         [](const auto& info) { return info.param; });

TEST_P(ResumablePlugin, BalancesReplicatedTensorsByBytes) {
  const State state = weights({.data = 3}, {10, 30, 10, 20, 10, 10});
  EXPECT_THAT(planned_bytes(by_default(), state), ElementsAre(120, 120, 120));
  EXPECT_THAT(planned_bytes(on_rank0(), state), ElementsAre(360, 0, 0));
}

TEST_P(ResumablePlugin, LoadsWeightsWithoutTouchingOtherFiles) {
  const Saved saved(by_default(), training_state());
  Opened opened(saved);
  opened.read_whole("w");
  EXPECT_THAT(keys_of(opened.take_reads()), ElementsAre("default/index.json", StartsWith("default/model-")));
}

TEST_P(ResumablePlugin, NotesTiesBesideTheTensorThatIsStored) {
  const Saved saved(on_rank0(), training_state());
  EXPECT_THAT(saved[first_named(saved, "default/model-")], HasSubstr(R"("tied:head":"w")"));
}

TEST_P(ResumablePlugin, NamesAMissingFile) {
  const Saved saved(by_default(), training_state());
  const std::string name = first_named(saved, "default/optim-");
  std::filesystem::remove(saved / name);
  EXPECT_THAT(failure_of([&] { Opened(saved).read_whole("w:exp_avg"); }),
              AllOf(StartsWith("damaged"), HasSubstr(name)));
}

TEST_P(ResumablePlugin, RefusesAFileThatDisagreesWithTheManifest) {
  const Saved saved(by_default(), weights({}, {3}));
  EXPECT_THAT(failure_of([&] { Opened(library_of(GetParam()), saved, weights({}, {30})).read_whole("a"); }),
              AllOf(StartsWith("damaged"), HasSubstr("'a' as float32[3]")));
}

TEST_P(ResumablePlugin, AsksEachFileOnceForManyRequests) {
  // The host keeps a few blocks, so the tensors must have more for each call to reach the file.
  const Shape shape{50, 16'000};
  const Saved saved(by_default(), state_of({}, {{{.name = "a", .shape = shape}}, {{.name = "b", .shape = shape}}}));
  Opened opened(saved);
  opened.read({{"a", {{0, 0}, shape, 0, 1}}});
  opened.take_reads();
  const Slice columns{{0, 1}, {50, 2}, 0, 100};
  opened.read({{"a", columns}, {"b", columns}});
  EXPECT_THAT(opened.take_reads(), ElementsAre(testing::Pair(StartsWith("default/model-"), 1)));
}

TEST(DdpFull, KeepsEachKindOfStateInItsOwnFiles) {
  EXPECT_THAT(Saved(plugin_of("ddp_full", {{"writers", "rank0"}}), training_state()).names(),
              ElementsAre("default/extra-00001-of-00001.safetensors", "default/index.json",
                          "default/model-00001-of-00001.safetensors", "default/optim-00001-of-00001.safetensors"));
}

TEST(DdpFull, Rank0WritersPreferTheStageThatHoldsTheTensor) {
  const auto on = [](const char* name, const RankList& ranks) {
    return Placed{.info = {.name = name, .shape = {1}}, .ranks = ranks};
  };
  const State state = state_of({.data = 2, .pipeline = 2}, {on("first", {0, 1}), on("second", {2, 3}),
                                                            on("third", {2, 3}), on("with a later replica only", {3})});
  EXPECT_THAT(planned_bytes(plugin_of("ddp_full", {{"writers", "rank0"}}), state), ElementsAre(8, 0, 8, 0));
}

TEST(DdpFull, WritesEmptyTensors) {
  const Saved saved(plugin_of("ddp_full"), state_of({}, {{{.name = "empty", .shape = {0, 3}}}}));
  EXPECT_THAT(saved["default/model-00001-of-00001.safetensors"],
              HasSubstr(R"("empty":{"dtype":"F32","shape":[0,3],"data_offsets":[0,0]})"));
}

TEST(ZeroSharded, PlansOnlyWhatARankHoldsAndEachPartOnce) {
  for (uint32_t seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    const State state = random_state(random);
    std::vector<int64_t> planned(state->size());
    for (int rank = 0; rank < state->mesh().size(); ++rank) {
      const CatalogView view(state, rank);
      for (const Item& item : plugin_of("zero_sharded").plan(view)) {
        EXPECT_EQ(item.slice, view.held(item.tensor).value().slice);
        planned[item.tensor] += item.slice.count();
      }
    }
    for (size_t i = 0; i < planned.size(); ++i) EXPECT_EQ(planned[i], element_count((*state)[i].shape));
  }
}

TEST(ZeroSharded, SaysInEachHeaderWhereItsSlicesBelong) {
  EXPECT_THAT(
      Saved(plugin_of("zero_sharded"), training_state())["default/optim-rank1-shard0.safetensors"],
      AllOf(HasSubstr(
                R"("slice:w:exp_avg":"{\"shape\":[4,3],\"offset\":[0,0],\"extent\":[4,3],\"begin\":6,\"end\":12}")"),
            HasSubstr(R"("w:exp_avg":{"dtype":"F32","shape":[6],)")));
}

TEST(ZeroSharded, OpensOnlyTheRanksThatWroteWhatIsWanted) {
  const Saved saved(plugin_of("zero_sharded"), weights({.sharding = 8}, {80}, kSharded));
  Opened opened(saved);
  opened.read({{"a", Slice{{0}, {80}, 35, 50}}});
  EXPECT_THAT(keys_of(opened.take_reads()), ElementsAre("default/index.json", "default/model-rank3-shard0.safetensors",
                                                        "default/model-rank4-shard0.safetensors"));
}

TEST(ZeroSharded, NoticesAnotherRanksFile) {
  const Saved saved(plugin_of("zero_sharded"), training_state());
  write_file(saved / "default/optim-rank0-shard0.safetensors", saved["default/optim-rank1-shard0.safetensors"]);
  EXPECT_THAT(failure_of([&] { Opened(saved).read_whole("w:exp_avg"); }),
              AllOf(StartsWith("damaged"), HasSubstr("another slice of the tensor 'w:exp_avg'")));
}

}  // namespace
}  // namespace cairn::test
