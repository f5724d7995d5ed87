#include <csignal>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "examples/fixture.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAreArray;

/// For a run that must still be going when its signal arrives, however late that is.
constexpr int kEndless = 1'000'000;

std::string episode_name(int episode) { return "episode_" + std::to_string(episode); }

class ActorCritic : public ExampleTest {
 protected:
  Job start(int ranks, const std::string& dir, int episodes) const {
    return {ranks,
            {CAIRN_BUILD_DIR "/examples/actor_critic", CAIRN_SOURCE_DIR "/host/examples/actor_critic/run.toml",
             std::to_string(episodes), "run.dir=" + dir},
            folder_.path()};
  }

  Outcome train(int ranks, const std::string& dir, int episodes) const {
    Outcome outcome = start(ranks, dir, episodes).wait();
    EXPECT_EQ(outcome.status, 0) << outcome;
    return outcome;
  }

  /// Takes the run in "stopped" further, and compares it with one that goes as far without a break.
  void expect_exact_resume(int ranks) const {
    // Far enough for the learning rate to decay once more, which it does every 7.5 episodes.
    const int episodes = inspect("stopped/agent/latest").at("episode").get<int>() + 8;
    const Outcome resumed = train(ranks, "stopped", episodes);
    const Outcome unbroken = train(ranks, "unbroken", episodes);

    EXPECT_THAT(resumed.err, HasSubstr("resumed from"));
    EXPECT_LE(printed(resumed, "episode").size(), 8);
    EXPECT_THAT(unbroken.out, testing::EndsWith(resumed.out));
    EXPECT_TRUE(identical("stopped/agent/latest", "unbroken/agent/latest"));
    EXPECT_EQ(inspect("stopped/agent/latest").at("values"), inspect("unbroken/agent/latest").at("values"));
  }

  void expect_exact_resume_after_sigkill(int ranks) const {
    Job job = start(ranks, "stopped", kEndless);
    job.rank(0).await_log("episode_5 ");
    job.kill();
    ASSERT_EQ(job.wait().status, 128 + SIGKILL);
    expect_exact_resume(ranks);
  }
};

TEST_F(ActorCritic, LearnsAndKeepsItsBestAndLastEpisodes) {
  const Outcome outcome = train(1, "run", 60);

  const std::vector<double> rewards = printed(outcome, "episode");
  ASSERT_EQ(rewards.size(), 60);
  EXPECT_LT(rewards.front(), 60);
  // PPO has its setbacks, and another CPU's rounding puts them elsewhere.
  EXPECT_GT(std::reduce(rewards.begin() + 30, rewards.end()) / 30, 140);

  int best = 5;
  for (int episode = 5; episode <= 60; episode += 5) {
    EXPECT_THAT(outcome.err, HasSubstr("saved run/agent/" + episode_name(episode) + " "));
    if (rewards[episode - 1] > rewards[best - 1]) best = episode;
  }
  EXPECT_GT(rewards[best - 1], 190);
  // The best may be one of the last two.
  const std::set<std::string> kept{"best", episode_name(best), "episode_55", "episode_60", "latest"};
  EXPECT_THAT(names_in(folder_ / "run/agent"), UnorderedElementsAreArray(kept));
  const nlohmann::json manifest = inspect("run/agent/best");
  EXPECT_EQ(manifest.at("episode"), best);
  EXPECT_EQ(manifest.at("metrics").at("reward"), rewards[best - 1]);
  EXPECT_THAT(manifest.at("models").get<std::vector<std::string>>(), testing::IsSupersetOf({"actor", "critic"}));
}

TEST_F(ActorCritic, ResumesToTheBitAfterSigkill) { expect_exact_resume_after_sigkill(1); }

TEST_F(ActorCritic, ResumesToTheBitAfterSigkillOnTwoRanks) { expect_exact_resume_after_sigkill(2); }

TEST_F(ActorCritic, StopsCleanlyOnASignalToOneRank) {
  Job job = start(2, "stopped", kEndless);
  job.rank(0).await_log("episode_5 ");
  kill(job.rank(1).pid(), SIGTERM);
  const Outcome outcome = job.wait();

  ASSERT_EQ(outcome.status, 75) << outcome;
  EXPECT_THAT(outcome.err,
              HasSubstr("stopping after step " + inspect("stopped/agent/latest").at("step").dump() + "\n"));
  expect_exact_resume(2);
}

TEST_F(ActorCritic, StoresWeightsOnceAndOptimizerStatePerRank) {
  train(2, "run", 5);

  const std::string checkpoint = "run/agent/episode_5";
  EXPECT_EQ(inspect(checkpoint).at("plugin"), "zero_sharded");
  for (const auto& [model, outputs] : std::map<std::string, int64_t>{{"actor", 2}, {"critic", 1}}) {
    SCOPED_TRACE(model);
    const std::map<std::string, int64_t> sizes{
        {"hidden.weight", 64 * 4}, {"hidden.bias", 64}, {"output.weight", outputs * 64}, {"output.bias", outputs}};
    const auto weights = stored(checkpoint, model + "/model");
    const auto slots = stored(checkpoint, model + "/optim");
    EXPECT_EQ(weights.size(), sizes.size());
    EXPECT_EQ(slots.size(), 3 * sizes.size());
    for (const auto& [name, size] : sizes) {
      SCOPED_TRACE(name);
      EXPECT_EQ(weights.at(name).elements, size);
      EXPECT_EQ(slots.at(name + ":exp_avg").elements, size);
      for (const char* slot : {":exp_avg", ":exp_avg_sq", ":step"}) {
        EXPECT_THAT(slots.at(name + slot).writers, ElementsAre(name.starts_with("hidden") ? 0 : 1));
      }
    }
  }
}

}  // namespace
}  // namespace cairn::test
