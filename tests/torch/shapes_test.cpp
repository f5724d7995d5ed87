// Tensors whose shapes change in training, differ among ranks, or have fewer addresses than elements.
#include <torch/csrc/distributed/c10d/HashStore.hpp>

#include "checkpoint/checkpoint.h"
#include "convert/convert.h"
#include "network.h"
#include "store/file_system.h"
#include "support/errors.h"
#include "thread_ranks.h"

namespace cairn::test {
namespace {

class ShapesTest : public LibraryTest {
 protected:
  void on_ranks(int world_size, const std::function<void(int, Checkpointer&)>& body, std::optional<Mesh> mesh = {}) {
    const auto store = c10::make_intrusive<c10d::HashStore>();
    on_threads(world_size, [&](int rank) {
      Checkpointer checkpoints(
          config_, {.store = store, .rank = rank, .world_size = world_size, .mesh = mesh, .loopback = true});
      body(rank, checkpoints);
    });
  }

  /// Resumes a module with one buffer, changes that, and saves. Gives the buffer.
  at::Tensor with_buffer(const at::Tensor& initial, const Layout& layout = {}, const at::Tensor& next = {}) {
    torch::nn::Module module;
    at::Tensor buffer = module.register_buffer("buffer", initial);
    Checkpointer checkpoints(config_);
    checkpoints.track("net", module, layout);
    checkpoints.resume();
    if (next.defined()) {
      buffer.set_data(next);
      checkpoints.end_step();
    }
    checkpoints.finish();
    return buffer;
  }
};

TEST_F(ShapesTest, ATensorThatHasGrownLoadsOnceItIsResizableAsTheErrorAdvises) {
  stream().every.steps = 1;
  const auto grow = [&](int64_t steps, bool resizable) {
    at::Tensor replay = at::empty({0, 2});
    Checkpointer checkpoints(config_);
    checkpoints.track("extra", [&](State& state) { state.tensor("replay", replay, {.resizable = resizable}); });
    for (int64_t step = checkpoints.resume().step; step < steps; ++step) {
      replay = at::cat({replay, at::arange(2.0).unsqueeze(0) + 2 * step});
      checkpoints.end_step();
    }
    checkpoints.finish();
    return replay;
  };
  grow(3, false);
  EXPECT_THAT([&] { grow(5, false); }, Fails(Error::Kind::mismatch, "stored as [3, 2]", "set `resizable`"));
  EXPECT_TRUE(grow(5, true).equal(at::arange(10.0).view({5, 2})));
}

TEST_F(ShapesTest, AResizableBufferTakesItsStoredShapeOnlyIfTheLoadGoesAhead) {
  const Layout layout{{"buffer", {.resizable = true}}};
  with_buffer(at::zeros({1}), layout, at::arange(3.0));
  EXPECT_TRUE(with_buffer(at::zeros({1}, at::kDouble), layout).equal(at::arange(3.0, at::kDouble)));

  const at::Tensor integers = at::zeros({1}, at::kInt);
  EXPECT_THAT([&] { with_buffer(integers, layout); }, Fails(Error::Kind::mismatch, "is int32"));
  config_.resume.partial = true;
  EXPECT_TRUE(with_buffer(integers, layout).equal(at::zeros({1}, at::kInt)));

  Network network;
  EXPECT_THAT([&] { Checkpointer(Config{}).track("net", network, {{"kernel", {.resizable = true}}}); },
              Fails(Error::Kind::usage, "net/kernel", "it is a parameter"));
}

TEST_F(ShapesTest, EachRanksReplayBufferComesBackInItsOwnShape) {
  // Rank 2's is stacked, since it has rank 0's shape. Rank 4 has none.
  const auto replay_of = [](int rank) {
    constexpr std::array<int64_t, 4> kRows{2, 5, 2, 0};
    return rank == 4 ? at::Tensor() : at::full({kRows.at(rank), 3}, rank + 1.0);
  };
  const auto save = [&](bool resizable) {
    std::filesystem::remove_all(config_.dir);
    on_ranks(5, [&](int rank, Checkpointer& checkpoints) {
      at::Tensor replay = replay_of(rank);
      checkpoints.track(
          "extra", [&](State& state) { state.tensor("replay", replay, {.per_rank = true, .resizable = resizable}); });
      checkpoints.resume();
      checkpoints.finish();
    });
  };
  const auto expect_loaded = [&](int world_size, const Path& from) {
    const Config saving = std::exchange(config_, {.resume = {.from = from}});
    on_ranks(world_size, [&](int rank, Checkpointer& checkpoints) {
      at::Tensor replay = world_size == 2 ? at::Tensor() : at::zeros({1, 3});
      checkpoints.track("extra",
                        [&](State& state) { state.tensor("replay", replay, {.per_rank = true, .resizable = true}); });
      checkpoints.resume();
      const at::Tensor expected = replay_of(rank % 5);
      EXPECT_TRUE(expected.defined() ? replay.equal(expected) : !replay.defined()) << "rank " << rank << " of " << from;
    });
    config_ = saving;
  };
  EXPECT_THAT([&] { save(false); }, Fails(Error::Kind::usage, "ranks disagree about extra/replay", "set `resizable`"));
  save(true);
  expect_loaded(6, saves_ / "step-0");
  expect_loaded(2, saves_ / "step-0");

  stream().plugin = "zero_sharded";
  save(true);
  PluginPath plugins;
  Checkpoint stored(FileSystem::local(), plugins, saves_ / "step-0");
  Plugin full(plugins.load("ddp_full"));
  convert(FileSystem::local(), plugins, stored, full, 1, {folder_ / "converted"});
  expect_loaded(5, folder_ / "converted");
}

TEST_F(ShapesTest, ARankThatHadNoCopyOfAPerRankTensorIsNotGivenAnothers) {
  for (const int world_size : {2, 1}) {
    on_ranks(world_size, [&](int rank, Checkpointer& checkpoints) {
      at::Tensor hidden;
      checkpoints.track("extra", [&](State& state) { state.tensor("hidden", hidden, {.per_rank = true}); });
      checkpoints.resume();
      EXPECT_FALSE(hidden.defined());
      if (rank == 1) hidden = at::ones({2});
      checkpoints.finish();
    });
  }
}

TEST_F(ShapesTest, AnExpandedBufferLoadsAndStaysExpandedIfWhatIsStoredRepeats) {
  const at::Tensor row = at::tensor({1.0F, std::nanf(""), 3.0F});
  with_buffer(row.expand({4, 3}));
  const at::Tensor loaded = with_buffer(at::zeros({3}).expand({4, 3}));
  EXPECT_EQ(loaded.stride(0), 0);
  EXPECT_TRUE(loaded.allclose(row.expand({4, 3}), 0, 0, /*equal_nan=*/true));

  const at::Tensor varied = at::arange(12.0).view({4, 3});
  with_buffer(at::zeros({4, 3}), {}, varied);
  EXPECT_TRUE(with_buffer(at::zeros({3}).expand({4, 3})).equal(varied));
}

TEST_F(ShapesTest, ABufferThatWasMadeInInferenceModeLoadsInAnyShape) {
  const at::Tensor saved = at::arange(6.0).view({2, 3});
  with_buffer(saved);
  std::vector<at::Tensor> buffers;
  {
    const c10::InferenceMode inference;
    buffers = {at::zeros({3, 2}).t(), at::zeros({3}).expand({2, 3}), at::zeros({1})};
  }
  for (const at::Tensor& buffer : buffers)
    EXPECT_TRUE(with_buffer(buffer, {{"buffer", {.resizable = true}}}).equal(saved));
}

TEST_F(ShapesTest, SparseMomentumGoesToAnotherMeshAndBack) {
  const at::Tensor gradient = at::arange(8.0).view({4, 2}) * at::tensor({1.0F, 0.0F, 0.0F, 1.0F}).unsqueeze(1);
  int64_t steps = 0;
  for (const int world_size : {1, 2, 1}) {
    ++steps;
    const auto step = [&](int rank, Checkpointer& checkpoints) {
      const at::Tensor own = gradient.chunk(world_size)[rank];
      torch::nn::Module module;
      const at::Tensor table = module.register_parameter("table", at::zeros_like(own));
      torch::optim::SGD sgd(module.parameters(), torch::optim::SGDOptions(1).momentum(1));
      checkpoints.track("net", module, sgd, {{"table", {.shape = {{4, 2}}, .split = 0}}});
      checkpoints.resume();
      table.mutable_grad() = own.to_sparse(1);
      sgd.step();
      checkpoints.end_step();
      checkpoints.finish();
      EXPECT_TRUE(table.equal(-own * (steps * (steps + 1) / 2))) << "step " << steps << table;
    };
    on_ranks(world_size, step, Mesh{.tensor = world_size});
  }
}

}  // namespace
}  // namespace cairn::test
