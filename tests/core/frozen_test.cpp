// From a job's frozen weights to files that stay the same, with and without compression.
#include <gmock/gmock.h>

#include "core/plain_state.h"
#include "core/thread_group.h"

namespace cairn::test {
namespace {

class FrozenWeights : public testing::TestWithParam<std::tuple<std::string, std::string>> {
 protected:
  void on_ranks(int ranks, const std::function<void(Engine&, PlainState&)>& body) {
    Stream stream = stream_of("saves", std::get<0>(GetParam()), {.steps = 1});
    stream.mode = SaveMode::sync;
    stream.options = {{"compression", std::get<1>(GetParam())}};
    const auto job = [&](Group& steps, Group& commits) {
      const Mesh mesh{.sharding = ranks};
      PlainState state(mesh, steps.rank());
      const Shape shape{7, 5};
      state.add({.model = "default", .name = "adapter", .shape = shape});
      state.add({.model = "default", .name = "adapter", .slot = "exp_avg", .role = Role::slot, .shape = shape},
                {.shape = shape, .flat = Placement::Flat{}});
      state.add({.model = "default", .name = "base", .shape = {400'000}, .frozen = true});
      Engine engine(Config{.dir = folder_ / "run", .streams = {stream}}, mesh, steps, commits, state);
      body(engine, state);
    };
    EXPECT_THAT(run_ranks(ranks, job), testing::Each(""));
  }

  TemporaryFolder folder_;
};
INSTANTIATE_TEST_SUITE_P(Resumable, FrozenWeights,
                         testing::Combine(testing::Values("ddp_full", "zero_sharded"),
                                          testing::Values("none", "planes")));

TEST_P(FrozenWeights, LieInAFileThatTrainingDoesNotChangeAndResumeOnOtherRanks) {
  on_ranks(2, [](Engine& engine, PlainState& state) {
    engine.resume();
    state.fill();
    state.tensors[0].bytes[0] ^= std::byte{1};
    engine.end_step({});
    state.fill();
    engine.end_step({});
    engine.finish();
  });
  const Path first = folder_ / "run/saves/step-1/default";
  const Path second = folder_ / "run/saves/step-2/default";
  std::vector<uint64_t> changed_sizes;
  for (const std::string& name : names_in(first)) {
    if (read_file(first / name) != read_file(second / name)) changed_sizes.push_back(file_size(first / name));
  }
  EXPECT_THAT(changed_sizes, testing::ElementsAre(testing::Lt(5000U)));

  on_ranks(3, [](Engine& engine, PlainState& state) {
    EXPECT_EQ(engine.resume().step, 2);
    EXPECT_THAT(state.wrong(), testing::IsEmpty());
  });
}

}  // namespace
}  // namespace cairn::test
