// Ranks that are given different settings.
#include <gmock/gmock.h>

#include "core/plain_state.h"
#include "core/thread_group.h"
#include "plugin_api/libraries.h"

namespace cairn::test {
namespace {

using testing::Each;
using testing::HasSubstr;

class RankSettings : public testing::Test {
 protected:
  using Change = std::function<void(Config&)>;

  /// Four ranks resume, take a step and save. Rank 2 has its config changed. Gives their errors.
  std::vector<std::string> run_with(const Change& change) {
    return run_ranks(4, [&](Group& steps, Group& commits) {
      Config config = config_;
      if (steps.rank() == 2) change(config);
      const Mesh mesh{.data = 4};
      PlainState state(mesh, steps.rank());
      for (const char* name : {"a", "b", "c", "d", "e", "f", "g", "h"}) {
        state.add({.model = "default", .name = name, .shape = {300}});
      }
      Engine engine(config, mesh, steps, commits, state);
      if (engine.resume().step > 0) {
        EXPECT_THAT(state.wrong(), testing::IsEmpty());
      }
      state.fill();
      engine.end_step({});
      engine.finish();
    });
  }

  TemporaryFolder folder_;
  Config config_{.dir = folder_ / "run",
                 .streams = {{.id = "a", .plugin = "ddp_full", .keep = {.last = 1}}, stream_of("b", "hf_export")},
                 .must_agree = {{"batch_size", int64_t{8}}}};
};

TEST_F(RankSettings, ADifferentShardSizeIsRefusedAndCostsNoCheckpoint) {
  ASSERT_THAT(run_with([](Config& /*config*/) {}), Each(""));
  const Change small_shards = [](Config& config) { config.streams[0].options["max_shard_size"] = "1kB"; };
  EXPECT_THAT(run_with(small_shards),
              Each(HasSubstr("checkpoint.a.options.max_shard_size is 5000000000 on ranks 0-1, 3, but 1000 on rank 2")));
  EXPECT_THAT(checkpoints_in(folder_ / "run/a"), testing::ElementsAre("step-1"));

  small_shards(config_);
  EXPECT_THAT(run_with(small_shards), Each(""));
  EXPECT_THAT(checkpoints_in(folder_ / "run/a"), testing::ElementsAre("step-2"));
}

TEST_F(RankSettings, EachKeyThatAllRanksActOnIsNamedWithItsValuesAndRanks) {
  const std::vector<std::pair<Change, std::string>> cases{
      {[](Config& it) { it.streams[0].plugin = "zero_sharded"; }, "checkpoint.a.plugin is \"ddp_full\""},
      {[](Config& it) { it.streams[0].mode = SaveMode::sync; }, R"(a.mode is "async" on ranks 0-1, 3, but "sync")"},
      {[](Config& it) { it.streams[0].models = {"default"}; }, "a.models is [] on ranks 0-1, 3, but [default]"},
      {[](Config& it) { it.streams[0].staging_limit = 64; }, "a.staging_limit is 0 on ranks 0-1, 3, but 64"},
      {[](Config& it) { it.streams[0].on_error = OnError::go_on; }, "checkpoint.a.on_error is \"stop\""},
      {[](Config& it) { it.streams[0].options["writers"] = "rank0"; }, "checkpoint.a.options.writers is \"all\""},
      {[](Config& it) { it.streams[1].options["dtype"] = "bf16"; }, "checkpoint.b.options.dtype is \"keep\""},
      {[](Config& it) { it.streams[1].priority = -1; }, "by priority, is [a, b] on ranks 0-1, 3, but [b, a]"},
      {[](Config& it) { it.streams.pop_back(); }, "is [a, b] on ranks 0-1, 3, but [a] on rank 2"},
      {[](Config& it) { it.resume.partial = true; }, "resume.partial is false on ranks 0-1, 3, but true"},
      {[](Config& it) { it.must_agree["batch_size"] = int64_t{9}; }, "batch_size is 8 on ranks 0-1, 3, but 9"},
      {[](Config& it) { it.must_agree.clear(); }, "must_agree is [batch_size] on ranks 0-1, 3, but []"}};
  for (const auto& [change, message] : cases) {
    EXPECT_THAT(run_with(change), Each(testing::AllOf(HasSubstr(message), HasSubstr("on rank 2"))));
  }
  EXPECT_FALSE(std::filesystem::exists(config_.dir));
}

TEST_F(RankSettings, FrozenIsConstantMayDifferUnlessALocalStreamMayShareASnapshot) {
  const Change promise = [](Config& it) { it.streams[0].frozen_is_constant = true; };
  EXPECT_THAT(run_with(promise), Each(""));
  config_.streams[0].local = {folder_ / "scratch", 1};
  EXPECT_THAT(run_with(promise), Each(HasSubstr("a.frozen_is_constant is false on ranks 0-1, 3, but true")));
}

TEST_F(RankSettings, TwoVersionsOfAPluginAreRefused) {
  config_.plugin_dirs = {kStartingPoints};
  config_.streams[0].plugin = "template";
  EXPECT_THAT(run_with([](Config& config) { config.plugin_dirs = {kBroken / "next_version"}; }),
              Each(testing::ContainsRegex("checkpoint.a.plugin is .* but .template. .version 99. on rank 2")));
}

TEST_F(RankSettings, AnotherSpellingOfTheSameValueAgrees) {
  EXPECT_THAT(
      run_with([](Config& config) { config.streams[0].options = {{"max_shard_size", 5e9}, {"writers", "ALL"}}; }),
      Each(""));
}

TEST_F(RankSettings, AKeyThatOnlyRankZeroActsOnGetsAWarning) {
  testing::internal::CaptureStderr();
  const std::vector<std::string> errors = run_with([](Config& config) {
    config.streams[0].keep.last = 3;
    config.seed = 2;
  });
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasSubstr("checkpoint.a.keep.last is 1 on ranks 0-1, 3, but 3 on rank 2. The run goes by rank 0's."));
  EXPECT_THAT(errors, Each(""));
}

}  // namespace
}  // namespace cairn::test
