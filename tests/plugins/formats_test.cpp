// What all three plugins promise, and the layouts of the two resumable ones.

#include <gmock/gmock.h>

#include <ctime>

#include "fake_host/random_slices.h"
#include "shipped.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

/// Cut along one dimension, then flat, with any number of replicas for each part.
std::vector<FakePart> random_parts(std::mt19937& random, const Shape& shape, uint32_t world_size) {
  const int64_t boxes = shape.empty() ? 1 : random_between(random, 1, world_size);
  const int64_t ranges = random_between(random, 1, world_size / boxes);
  const size_t d = shape.empty() ? 0 : random() % shape.size();
  std::vector<FakePart> parts;
  for (int64_t box = 0; box < boxes; ++box) {
    Slice slice = Slice::whole(shape);
    if (!shape.empty()) {
      slice.offset[d] = shape[d] * box / boxes;
      slice.extent[d] = (shape[d] * (box + 1) / boxes) - slice.offset[d];
    }
    for (int64_t range = 0; range < ranges; ++range) {
      slice.begin = element_count(slice.extent) * range / ranges;
      slice.end = element_count(slice.extent) * (range + 1) / ranges;
      parts.push_back({slice, {static_cast<uint32_t>(parts.size())}});
    }
  }
  for (auto rank = static_cast<uint32_t>(parts.size()); rank < world_size; ++rank) {
    if (random() % 4 != 0) parts[random() % parts.size()].replicas.push_back(rank);
  }
  return parts;
}

State random_state(std::mt19937& random, bool weights_only) {
  const auto world_size = static_cast<uint32_t>(random_between(random, 1, 7));
  std::vector<FakeTensor> tensors;
  for (int i = 0; i < 20; ++i) {
    const Shape shape = random_shape(random);
    tensors.push_back({.key = "../\"\\\n\u00e9." + std::to_string(i),
                       .shape = shape,
                       .dtype = kDtypes[random() % kDtypes.size()].dtype,
                       .role = static_cast<uint32_t>(random() % (weights_only ? 2 : 6)),
                       .model = random() % 3 == 0 ? "critic" : "actor",
                       .parts = random_parts(random, shape, world_size)});
  }
  return {world_size, tensors};
}

std::vector<uint64_t> planned_bytes(const Instance& plugin, State& state) {
  std::vector<uint64_t> bytes(state.coordinates.size());
  for (uint32_t rank = 0; rank < bytes.size(); ++rank) {
    for (const plugin::Item& item : plugin.plan(state, rank)) bytes[rank] += item.byte_count();
  }
  return bytes;
}

State training_state() {
  return {2,
          {{.key = "w", .shape = {4, 3}},
           {.key = "b", .shape = {3}, .role = CAIRN_ROLE_BUFFER},
           {.key = "w:exp_avg", .shape = {4, 3}, .role = CAIRN_ROLE_SLOT, .parts = flat_parts({4, 3}, 2)},
           {.key = "replay", .shape = {}, .role = CAIRN_ROLE_OTHER, .parts = {{Slice::whole({}), {1}}}},
           {.key = "head", .shape = {4, 3}, .tied_to = 0}}};
}

class EveryPlugin : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Shipped, EveryPlugin, testing::Values("ddp_full", "zero_sharded", "hf_export"),
                         [](const auto& info) { return info.param; });

TEST_P(EveryPlugin, ReadsAnySliceOfAnyLayout) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    State state = random_state(random, GetParam() == "hf_export");
    Folder folder = shipped(GetParam(), {{"max_shard_size", seed % 2 == 0 ? "4500" : "1GB"},
                                         {"writers", seed % 3 == 0 ? "rank0" : "all"},
                                         {"compression", seed % 3 == 0 ? "none" : "zstd"}})
                        .save(state);

    std::vector<Opened::Wanted> wanted;
    std::vector<std::string> expected;
    for (uint64_t i = 0; i < state.tensors().size(); ++i) {
      const FakeTensor& tensor = state.tensors()[i];
      for (const Slice& slice : {Slice::whole(tensor.shape), random_slice(random, tensor.shape)}) {
        wanted.emplace_back(i, slice);
        expected.push_back(state.bytes(i, slice, tensor.dtype));
      }
    }
    ASSERT_EQ(Opened(shipped(GetParam()), folder, &state).read(wanted), expected);
  }
}

TEST_P(EveryPlugin, StreamsATensorLargerThanOneLoan) {
  State state(1, {{.key = "w", .shape = {1100, 1000}, .dtype = kFloat64}});
  Folder folder = shipped(GetParam()).save(state);
  EXPECT_TRUE(Opened(shipped(GetParam()), folder, &state).read_whole(0) ==
              state.bytes(0, Slice::whole({1100, 1000}), kFloat64));
}

TEST_P(EveryPlugin, RefusesNamesThatSafetensorsCannotHoldOnEveryRank) {
  State reserved(2, {{.key = "__metadata__", .shape = {1}}});
  State garbled(2, {{.key = "a\xff", .shape = {1}}});
  for (const uint32_t rank : {0U, 1U}) {
    EXPECT_THAT(failure_of([&] { shipped(GetParam()).plan(reserved, rank); }),
                AllOf(StartsWith("invalid"), HasSubstr("__metadata__"), HasSubstr("rename")));
    EXPECT_THAT(failure_of([&] { shipped(GetParam()).plan(garbled, rank); }), HasSubstr("not valid UTF-8"));
  }
}

TEST_P(EveryPlugin, PassesOnTheHostsFailure) {
  State state = training_state();
  EXPECT_EQ(failure_of([&] { shipped(GetParam()).save(state, {}, {.is_full = true}); }), "io error: the disk is full");
}

TEST_P(EveryPlugin, PlansInTimeThatIsNotQuadratic) {
  for (const auto& [ranks, count] : {std::pair{4096U, 3000}, std::pair{2U, 50'000}}) {
    std::vector<FakeTensor> tensors(static_cast<size_t>(count));
    for (int i = 0; i < count; ++i) tensors[i] = {.key = "layer." + std::to_string(i), .shape = {8192, 8192 + i % 7}};
    State state(ranks, tensors);
    const Instance plugin = shipped(GetParam());
    // Processor time, which a busy machine does not stretch. The bound leaves room for sanitizers.
    const std::clock_t start = std::clock();
    EXPECT_FALSE(plugin.plan(state, 1).empty());
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    RecordProperty("seconds_for_" + std::to_string(count), std::to_string(seconds));
    EXPECT_LT(seconds, count * 1e-4) << count << " tensors on " << ranks << " ranks";
  }
}

class ResumablePlugin : public EveryPlugin {};
INSTANTIATE_TEST_SUITE_P(Shipped, ResumablePlugin, testing::Values("ddp_full", "zero_sharded"),
                         [](const auto& info) { return info.param; });

TEST_P(ResumablePlugin, BalancesReplicatedTensorsByBytes) {
  std::vector<FakeTensor> tensors;
  for (const int64_t size : {10, 30, 10, 20, 10, 10}) {
    tensors.push_back({.key = std::to_string(tensors.size()), .shape = {size}});
  }
  State state(3, tensors);
  EXPECT_THAT(planned_bytes(shipped(GetParam()), state), ElementsAre(120, 120, 120));
  EXPECT_THAT(planned_bytes(shipped(GetParam(), {{"writers", "rank0"}}), state), ElementsAre(360, 0, 0));
}

TEST_P(ResumablePlugin, LoadsWeightsWithoutTouchingOtherFiles) {
  State state = training_state();
  Folder folder = shipped(GetParam()).save(state);
  Opened(shipped(GetParam()), folder, &state).read_whole(0);
  EXPECT_THAT(keys_of(folder.reads), ElementsAre("default/index.json", StartsWith("default/model-")));
}

TEST_P(ResumablePlugin, NotesTiesBesideTheTensorThatIsStored) {
  State state = training_state();
  Folder folder = shipped(GetParam(), {{"writers", "rank0"}}).save(state);
  EXPECT_THAT(folder.files.lower_bound("default/model-")->second, HasSubstr(R"("tied:head":"w")"));
}

TEST_P(ResumablePlugin, NamesAMissingFile) {
  State state = training_state();
  Folder folder = shipped(GetParam()).save(state);
  const std::string name = folder.files.extract(folder.files.lower_bound("default/optim-")).key();
  EXPECT_THAT(failure_of([&] { Opened(shipped(GetParam()), folder, &state).read_whole(2); }),
              AllOf(StartsWith("damaged"), HasSubstr(name)));
}

TEST_P(ResumablePlugin, RefusesAFileThatDisagreesWithTheManifest) {
  State saved(1, {{.key = "w", .shape = {2, 3}}});
  State claimed(1, {{.key = "w", .shape = {2, 30}}});
  Folder folder = shipped(GetParam()).save(saved);
  EXPECT_THAT(failure_of([&] { Opened(shipped(GetParam()), folder, &claimed).read_whole(0); }),
              AllOf(StartsWith("damaged"), HasSubstr("'w' as float32[2,3]")));
}

TEST_P(ResumablePlugin, AsksEachFileOnceForManyRequests) {
  State state(1, {{.key = "a", .shape = {50, 4}}, {.key = "b", .shape = {50, 4}}});
  Folder folder = shipped(GetParam()).save(state);
  const Instance plugin = shipped(GetParam());
  const Opened opened(plugin, folder, &state);
  opened.read_whole(0);
  folder.reads.clear();
  const Slice columns{{0, 1}, {50, 2}, 0, 100};
  opened.read({{0, columns}, {1, columns}});
  EXPECT_THAT(folder.reads, ElementsAre(testing::Pair(StartsWith("default/model-"), 1)));
}

TEST(DdpFull, KeepsEachKindOfStateInItsOwnFiles) {
  State state = training_state();
  EXPECT_THAT(keys_of(shipped("ddp_full", {{"writers", "rank0"}}).save(state).files),
              ElementsAre("default/extra-00001-of-00001.safetensors", "default/index.json",
                          "default/model-00001-of-00001.safetensors", "default/optim-00001-of-00001.safetensors"));
}

TEST(DdpFull, Rank0WritersPreferTheStageThatHoldsTheTensor) {
  const auto on = [](const Ranks& ranks) { return std::vector<FakePart>{{Slice::whole({1}), ranks}}; };
  State state(4, {{.key = "first", .shape = {1}, .parts = on({0, 1})},
                  {.key = "second", .shape = {1}, .parts = on({2, 3})},
                  {.key = "third", .shape = {1}, .parts = on({2, 3})},
                  {.key = "on a later replica only", .shape = {1}, .parts = on({3})}});
  for (uint32_t rank = 0; rank < 4; ++rank) state.coordinates[rank] = {.data = rank % 2, .pipeline = rank / 2};
  EXPECT_THAT(planned_bytes(shipped("ddp_full", {{"writers", "rank0"}}), state), ElementsAre(8, 0, 8, 0));
}

TEST(DdpFull, WritesEmptyTensors) {
  State state(1, {{.key = "empty", .shape = {0, 3}}});
  EXPECT_THAT(shipped("ddp_full").save(state).files["default/model-00001-of-00001.safetensors"],
              HasSubstr(R"("empty":{"dtype":"F32","shape":[0,3],"data_offsets":[0,0]})"));
}

TEST(ZeroSharded, PlansOnlyWhatARankHoldsAndEachPartOnce) {
  for (uint32_t seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    State state = random_state(random, false);
    std::vector<int64_t> planned(state.tensors().size());
    for (uint32_t rank = 0; rank < state.coordinates.size(); ++rank) {
      for (const plugin::Item& item : shipped("zero_sharded").plan(state, rank)) {
        const cairn_part* held = state.catalog(rank).tensors[item.tensor]->held;
        ASSERT_NE(held, nullptr);
        EXPECT_EQ(item.slice, Slice::from_abi(held->slice, item.slice.extent.size()));
        planned[item.tensor] += item.slice.count();
      }
    }
    for (size_t i = 0; i < planned.size(); ++i) EXPECT_EQ(planned[i], element_count(state.tensors()[i].shape));
  }
}

TEST(ZeroSharded, SaysInEachHeaderWhereItsSlicesBelong) {
  State state = training_state();
  EXPECT_THAT(
      shipped("zero_sharded").save(state).files["default/optim-rank1-shard0.safetensors"],
      AllOf(HasSubstr(R"("slice:w:exp_avg":"{\"shape\":[4,3],\"offset\":[0,0],\"extent\":[4,3],\"range\":[6,12]}")"),
            HasSubstr(R"("w:exp_avg":{"dtype":"F32","shape":[6],)")));
}

TEST(ZeroSharded, OpensOnlyTheRanksThatWroteWhatIsWanted) {
  State state(8, {{.key = "w", .shape = {80}, .parts = flat_parts({80}, 8)}});
  Folder folder = shipped("zero_sharded").save(state);
  Opened(shipped("zero_sharded"), folder, &state).read({{0, Slice{{0}, {80}, 35, 50}}});
  EXPECT_THAT(keys_of(folder.reads), ElementsAre("default/index.json", "default/model-rank3-shard0.safetensors",
                                                 "default/model-rank4-shard0.safetensors"));
}

TEST(ZeroSharded, NoticesSwappedFiles) {
  State state = training_state();
  Folder folder = shipped("zero_sharded").save(state);
  folder.files["default/optim-rank0-shard0.safetensors"].swap(folder.files["default/optim-rank1-shard0.safetensors"]);
  EXPECT_THAT(failure_of([&] { Opened(shipped("zero_sharded"), folder, &state).read_whole(2); }),
              AllOf(StartsWith("damaged"), HasSubstr("another slice of the tensor 'w:exp_avg'")));
}

TEST(ZeroSharded, NamesTheTensorWhoseSlicesLeaveAGapOrOverlap) {
  const auto failure_with = [](int64_t begin, int64_t end) {
    State state(
        2, {{.key = "w", .shape = {200}, .parts = {{{{0}, {200}, 0, 100}, {0}}, {{{0}, {200}, begin, end}, {1}}}}});
    Folder folder = shipped("zero_sharded").save(state);
    return failure_of([&] { Opened(shipped("zero_sharded"), folder, &state).read_whole(0); });
  };
  EXPECT_THAT(failure_with(100, 200), IsEmpty());
  EXPECT_THAT(failure_with(103, 200), AllOf(HasSubstr("'w'"), HasSubstr("gap of 3 elements")));
  EXPECT_THAT(failure_with(99, 199), AllOf(HasSubstr("'w'"), HasSubstr("overlap")));
}

}  // namespace
}  // namespace cairn::test
