// Frozen tensors get files of their own, whose bytes the host can share between checkpoints.

#include <gmock/gmock.h>

#include "cairn/plugin/catalog.hpp"
#include "plugin_api/round_trip.h"

namespace cairn::test {
namespace {

/// For each file, the keys that it will hold.
using PlannedFiles = std::map<std::string, std::vector<std::string>>;

constexpr int64_t kMebibyteOfFloats = 1 << 18;

Placed frozen_weight(const std::string& name, int64_t elements, const Rule& rule = {}) {
  return {{.name = "frozen." + name, .shape = {elements}, .frozen = true}, rule};
}

class FrozenFiles : public testing::TestWithParam<std::string> {
 protected:
  static PlannedFiles planned(const Mesh& mesh, const std::vector<Placed>& tensors) {
    const State state = state_of(mesh, tensors);
    Plugin plugin = plugin_of(GetParam());
    PlannedFiles files;
    for (int rank = 0; rank < mesh.size(); ++rank) {
      for (const Item& item : plugin.plan(CatalogView(state, rank))) {
        files[item.label].push_back((*state)[item.tensor].key());
      }
    }
    return files;
  }

  static PlannedFiles wholly_frozen(PlannedFiles files) {
    std::erase_if(files, [](const auto& file) {
      return !std::ranges::all_of(file.second, [](const std::string& key) { return key.starts_with("frozen."); });
    });
    return files;
  }
};
INSTANTIATE_TEST_SUITE_P(Resumable, FrozenFiles, testing::Values("ddp_full", "zero_sharded"),
                         [](const auto& info) { return info.param; });

TEST_P(FrozenFiles, KeepTheirNamesAndTensorsWhenOptimizerStateAppears) {
  std::vector<Placed> tensors;
  for (int i = 0; i < 9; ++i) {
    tensors.push_back(frozen_weight(std::to_string(i), (4 + i) * kMebibyteOfFloats));
    tensors.push_back({{.name = "trained." + std::to_string(i), .shape = {(1 + i) * kMebibyteOfFloats}}});
  }
  const PlannedFiles before = wholly_frozen(planned({.data = 4}, tensors));
  EXPECT_EQ(before.size(), 4U);
  for (int i = 0; i < 9; ++i) {
    TensorInfo slot = tensors[(2 * i) + 1].info;
    slot.slot = "exp_avg";
    slot.role = Role::slot;
    tensors.push_back({slot});
  }
  EXPECT_EQ(wholly_frozen(planned({.data = 4}, tensors)), before);
}

TEST_P(FrozenFiles, HoldMastersOfFrozenWeightsButNoBuffers) {
  const Shape shape{2 * kMebibyteOfFloats};
  const PlannedFiles files =
      planned({}, {frozen_weight("w", shape[0]),
                   {{.name = "frozen.w", .slot = "master", .role = Role::master, .shape = shape}},
                   {{.name = "mean", .role = Role::buffer, .shape = shape, .frozen = true}},
                   {{.name = "w", .shape = shape}},
                   {{.name = "w", .slot = "master", .role = Role::master, .shape = shape}}});
  using testing::ElementsAre;
  const auto holds = [](const auto&... keys) { return testing::Pair(testing::_, ElementsAre(keys...)); };
  EXPECT_THAT(files, ElementsAre(holds("frozen.w"), holds("mean", "w"), holds("frozen.w:master"), holds("w:master")));
}

TEST_P(FrozenFiles, AreFewIfManyRanksHaveFewFrozenBytes) {
  std::vector<Placed> tensors{{{.name = "trained", .shape = {64}}, kSharded}};
  for (int i = 0; i < 40; ++i) tensors.push_back(frozen_weight(std::to_string(i), kMebibyteOfFloats / 8));
  EXPECT_EQ(wholly_frozen(planned({.sharding = 64}, tensors)).size(), 1U);
}

TEST_P(FrozenFiles, AreNotMadeForBytesTooFewToShare) {
  EXPECT_EQ(planned({}, {frozen_weight("w", 1000), {{.name = "trained", .shape = {64}}}}).size(), 1U);
}

TEST_P(FrozenFiles, AreReadLikeAnyOthers) {
  const State state = state_of(
      {.sharding = 2}, {frozen_weight("w", 3 * kMebibyteOfFloats, kSharded), {{.name = "a", .shape = {10}}, kSharded}});
  const Saved saved(plugin_of(GetParam()), state);
  for (const char* key : {"a", "frozen.w"}) EXPECT_TRUE(Opened(saved).read_whole(key) == true_bytes(state, key)) << key;
}

TEST(FrozenFlag, IsNotReadFromTheTensorOfAnOlderHost) {
  cairn_tensor tensor{.size = sizeof tensor, .flags = CAIRN_TENSOR_FROZEN};
  EXPECT_TRUE(plugin::is_frozen(tensor));
  tensor.size = offsetof(cairn_tensor, flags);
  EXPECT_FALSE(plugin::is_frozen(tensor));
}

}  // namespace
}  // namespace cairn::test
