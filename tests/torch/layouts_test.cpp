// Any layout into any other.
#include <gmock/gmock.h>

#include <random>

#include "convert/convert.h"
#include "core/plain_state.h"
#include "store/file_system.h"
#include "support/errors.h"
#include "thread_ranks.h"

namespace cairn::test {
namespace {

using testing::IsEmpty;
using Kind = Error::Kind;

/// Runs a job on every rank of a mesh.
void on_mesh(const Config& config, const Mesh& mesh, const std::function<void(int, PlainState&, Engine&)>& body) {
  std::vector<RankGroups>& groups = groups_of(mesh.size());
  on_threads(mesh.size(), [&](int rank) {
    PlainState state(mesh, rank);
    Engine engine(config, mesh, *groups[rank].steps, *groups[rank].commits, state);
    body(rank, state, engine);
  });
}

class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}

  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  Mesh mesh() {
    const auto axis = [&] { return static_cast<int>(std::max<int64_t>(1, below(4))); };
    while (true) {
      const Mesh mesh{axis(), axis(), axis(), axis()};
      if (mesh.size() <= 6) return mesh;
    }
  }

  std::vector<TensorInfo> tensors() {
    constexpr std::array<int64_t, 8> kExtents{0, 1, 1, 2, 3, 5, 7, 13};
    std::vector<TensorInfo> tensors;
    for (const auto& [dtype, name] : kDtypes) {
      TensorInfo info{.model = below(2) == 0 ? "actor" : "critic", .name = std::string(name), .dtype = dtype};
      for (int64_t dimensions = below(5); dimensions > 0; --dimensions) info.shape.push_back(kExtents.at(below(8)));
      tensors.push_back(info);
      info.role = Role::slot;
      info.slot = "exp_avg";
      if (below(2) == 0) tensors.push_back(info);
    }
    return tensors;
  }

  /// Every rank draws the same random numbers, and keeps its own part of the result.
  void place(const std::vector<TensorInfo>& tensors, const Mesh& mesh, int rank, PlainState& state) {
    for (const TensorInfo& info : tensors) {
      const int64_t stage = below(mesh.pipeline + 1);
      const bool outright = below(5) == 0;
      const Placement placement = outright ? uneven_range(info, mesh, rank) : by_rule(info, mesh);
      if (outright || stage == mesh.pipeline || stage == mesh.coordinates(rank).pipeline) state.add(info, placement);
    }
  }

 private:
  Placement by_rule(const TensorInfo& info, const Mesh& mesh) {
    Placement placement{.shape = info.shape};
    if (!info.shape.empty() && below(3) > 0) placement.split = static_cast<int>(below(std::ssize(info.shape)));
    const int64_t offset = below(20);
    const int64_t shard_size = ((offset + element_count(info.shape)) / mesh.sharding) + 1 + below(3);
    if (below(3) > 0) placement.flat = below(2) == 0 ? Placement::Flat{} : Placement::Flat{offset, shard_size};
    return placement;
  }

  Placement uneven_range(const TensorInfo& info, const Mesh& mesh, int rank) {
    std::vector<int64_t> cuts{0, element_count(info.shape)};
    while (std::ssize(cuts) <= mesh.size()) cuts.push_back(below(cuts[1] + 1));
    std::ranges::sort(cuts);
    return {.shape = info.shape,
            .box = Placement::Box{Shape(info.shape.size()), info.shape, cuts[rank], cuts[rank + 1]}};
  }

  std::mt19937_64 random_;
};

TEST(Layouts, RandomCatalogsSavedOnRandomMeshesLoadOnOthers) {
  constexpr std::array kPlugins{"ddp_full", "zero_sharded", "hf_export"};
  for (uint64_t seed = 0; seed < 60; ++seed) {
    const TemporaryFolder folder;
    Dice dice(seed);
    const std::vector<TensorInfo> tensors = dice.tensors();
    Stream stream = stream_of("a", kPlugins.at(seed % 3), {.steps = 1});
    const bool resumable = stream.plugin != "hf_export";
    stream.mode = static_cast<SaveMode>(dice.below(3));
    stream.options["max_shard_size"] = dice.below(2) == 0 ? "9kB" : "1GB";
    if (resumable && dice.below(3) == 0) stream.options["writers"] = "rank0";

    const Mesh saved_on = dice.mesh();
    on_mesh({.dir = folder / "run", .streams = {stream}}, saved_on, [&](int rank, PlainState& state, Engine& engine) {
      Dice(seed + 1000).place(tensors, saved_on, rank, state);
      state.fill();
      engine.resume();
      engine.end_step({});
      engine.before_update();
    });

    Path checkpoint = folder / "run/a/step-1";
    if (seed % 4 == 0) {
      PluginPath plugins;
      Checkpoint source(FileSystem::local(), plugins, checkpoint);
      Plugin plugin(plugins.load("zero_sharded"));
      checkpoint = folder / "converted";
      convert(FileSystem::local(), plugins, source, plugin, static_cast<int>(1 + dice.below(9)), {checkpoint});
    }

    const Mesh loaded_on = dice.mesh();
    const Resume resume{.from = checkpoint, .mode = resumable ? LoadMode::train : LoadMode::weights};
    on_mesh({.resume = resume}, loaded_on, [&](int rank, PlainState& state, Engine& engine) {
      Dice(seed + 2000).place(tensors, loaded_on, rank, state);
      std::erase_if(state.tensors,
                    [&](const auto& tensor) { return !resumable && tensor.declaration.info.role == Role::slot; });
      engine.resume();
      EXPECT_THAT(state.wrong(), IsEmpty()) << "seed " << seed << ", rank " << rank;
    });
  }
}

TEST(Layouts, GapsOverlapsAndDisagreementsNameTheTensor) {
  const TemporaryFolder folder;
  const Config config{.dir = folder / "run", .streams = {stream_of("a", "zero_sharded")}};
  const auto expect_refusal = [&](const Mesh& mesh, const std::string& message,
                                  const std::function<void(int, PlainState&)>& declare) {
    on_mesh(config, mesh, [&](int rank, PlainState& state, Engine& engine) {
      declare(rank, state);
      EXPECT_THAT([&] { engine.resume(); }, Fails(Kind::usage, "net/w", message));
    });
  };
  const TensorInfo w{.model = "net", .name = "w", .shape = {4, 6}};
  const auto columns = [&](int64_t first, int64_t count) {
    return Placement{.shape = w.shape, .box = Placement::Box{{0, first}, {4, count}}};
  };

  expect_refusal({.data = 2}, "no rank holds element 2",
                 [&](int rank, PlainState& state) { state.add(w, rank == 0 ? columns(0, 2) : columns(3, 3)); });
  expect_refusal({.data = 2}, "ranks 0 and 1 overlap at element 3",
                 [&](int rank, PlainState& state) { state.add(w, rank == 0 ? columns(0, 4) : columns(3, 3)); });
  expect_refusal({.tensor = 2}, "leave a gap", [&](int rank, PlainState& state) {
    if (rank == 0) state.add(w, {.shape = w.shape, .split = 1});
  });
  expect_refusal({.sharding = 2}, "no rank holds element 20", [&](int /*rank*/, PlainState& state) {
    state.add(w, {.shape = w.shape, .flat = Placement::Flat{0, 10}});
  });
  expect_refusal({.data = 2}, "ranks disagree", [&](int rank, PlainState& state) {
    state.add({.model = "net", .name = "w", .shape = {4, 6 + rank}});
  });
}

/// Counts what a rank receives point to point, which is how tensor data travels.
class Metered final : public Group {
 public:
  explicit Metered(Group& group) : group_(group) {}

  int rank() const override { return group_.rank(); }
  int size() const override { return group_.size(); }
  void sum(std::span<uint64_t> words) override { group_.sum(words); }
  void broadcast(std::span<std::byte> bytes, int root) override { group_.broadcast(bytes, root); }
  void exchange(std::span<const Transfer> sends, std::span<const Transfer> receives) override {
    for (const Transfer& transfer : receives) received += transfer.bytes.size();
    group_.exchange(sends, receives);
  }

  uint64_t received = 0;

 private:
  Group& group_;
};

struct Traffic {
  std::vector<uint64_t> received;
  std::vector<uint64_t> written;
};

constexpr uint64_t kTensorBytes = 600'000;

/// Saves twelve tensors.
Traffic traffic_of(const Stream& stream, const Mesh& mesh) {
  const TemporaryFolder folder;
  Traffic traffic{std::vector<uint64_t>(mesh.size()), std::vector<uint64_t>(mesh.size())};
  std::vector<RankGroups>& groups = groups_of(mesh.size());
  on_threads(mesh.size(), [&](int rank) {
    Metered steps(*groups[rank].steps);
    PlainState state(mesh, rank);
    const Shape shape{kTensorBytes / 4};
    for (int i = 0; i < 12; ++i) {
      state.add({.model = "net", .name = std::to_string(i), .shape = shape},
                {.shape = shape, .split = 0, .flat = Placement::Flat{}});
    }
    Engine engine(Config{.dir = folder / "run", .streams = {stream}}, mesh, steps, *groups[rank].commits, state);
    engine.resume();
    steps.received = 0;
    engine.finish();
    traffic.received[rank] = steps.received;
  });
  for (const FileRecord& file : read_manifest(FileSystem::local(), folder / "run/a/step-0").files)
    traffic.written[file.rank] += file.size;
  for (uint64_t& bytes : traffic.written) bytes /= kTensorBytes;
  return traffic;
}

TEST(Layouts, ZeroShardedSendsNoTensorDataAndWritesReplicasOnce) {
  Stream stream = stream_of("a", "zero_sharded");
  const Traffic spread = traffic_of(stream, {.data = 2, .sharding = 2});
  EXPECT_THAT(spread.received, testing::Each(0));
  EXPECT_THAT(spread.written, testing::Each(3));
  stream.options["writers"] = "rank0";
  EXPECT_THAT(traffic_of(stream, {.data = 2, .tensor = 2}).written, testing::ElementsAre(6, 6, 0, 0));
}

TEST(Layouts, WholeTensorsAreGatheredOnlyToTheirWriters) {
  Stream stream = stream_of("a", "ddp_full");
  const Traffic spread = traffic_of(stream, {.sharding = 3});
  EXPECT_THAT(spread.written, testing::Each(4));
  // Besides the elements, a rank receives the others' short requests.
  constexpr uint64_t kGathered = 4 * kTensorBytes * 2 / 3;
  EXPECT_THAT(spread.received, testing::Each(testing::AllOf(testing::Ge(kGathered), testing::Lt(kGathered + 1000))));
  stream.options["writers"] = "rank0";
  EXPECT_THAT(traffic_of(stream, {.sharding = 3}).written, testing::ElementsAre(12, 0, 0));
}

TEST(Layouts, AGatherLongerThanOneRoundArrivesWhole) {
  const TemporaryFolder folder;
  Config config{.dir = folder / "run", .streams = {stream_of("a", "ddp_full")}};
  const TensorInfo large{.model = "net", .name = "w", .dtype = kFloat64, .shape = {1001, 1203}};
  on_mesh(config, {.tensor = 2}, [&](int /*rank*/, PlainState& state, Engine& engine) {
    state.add(large, {.shape = large.shape, .split = 1});
    state.fill();
    engine.resume();
    engine.finish();
  });
  on_mesh(config, {}, [&](int /*rank*/, PlainState& state, Engine& engine) {
    state.add(large);
    engine.resume();
    EXPECT_THAT(state.wrong(), IsEmpty());
  });
}

}  // namespace
}  // namespace cairn::test
