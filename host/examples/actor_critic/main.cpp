// PPO on a cart-pole, with two models, two optimizers and a checkpoint every few episodes.
//
//     build/examples/actor_critic host/examples/actor_critic/run.toml 40
//     torchrun --no-python --nproc-per-node 2 build/examples/actor_critic host/examples/actor_critic/run.toml 40
//
// Stop it in any way and give the same command again: it ends with the bits of a run that never stopped.
#include <ATen/Parallel.h>
#include <cairn/checkpointer.h>
#include <torch/optim/schedulers/step_lr.h>
#include <torch/utils.h>

#include <cinttypes>
#include <cstdio>

#include "../command_line.h"
#include "rollout.h"

namespace example {
namespace {

constexpr int64_t kStepsPerEpisode = 4;

int train(const Arguments& arguments) {
  if (arguments.size() < 2) refuse("usage: actor_critic CONFIG EPISODES [KEY=VALUE]...");
  const int episodes = positive_number("EPISODES", arguments[1]);
  const auto config = cairn::Config::load(arguments[0], {arguments.begin() + 2, arguments.end()});
  const auto ranks = cairn::Ranks::from_environment();
  const Group group(ranks, "replicas");
  // Networks this small gain nothing from threads.
  at::set_num_threads(1);

  // The ranks start from the same weights, and then each plays its own episodes.
  torch::manual_seed(config.seed);
  Network actor(CartPoles::kObservationSize, CartPoles::kActions);
  Network critic(CartPoles::kObservationSize, 1);
  torch::manual_seed(config.seed + 1 + ranks.rank);
  Learner actor_learner(group, actor, 1e-2);
  Learner critic_learner(group, critic, 1e-2);
  torch::optim::StepLR schedule(actor_learner.optimizer(), /*step_size=*/30, /*gamma=*/0.8);
  Rollout rollout;

  cairn::Checkpointer checkpoints(config, ranks);
  checkpoints.track("actor", actor, actor_learner.optimizer());
  checkpoints.track("critic", critic, critic_learner.optimizer());
  checkpoints.track("schedule", schedule);
  checkpoints.track("rollout", rollout);
  if (checkpoints.resume().step == 0) rollout.play(actor, critic);

  cairn::StepResult result;
  while (!result.stop && checkpoints.progress().episode < episodes) {
    const Rollout::Losses losses = rollout.losses(actor, critic);
    actor_learner.compute_gradients(losses.actor);
    critic_learner.compute_gradients(losses.critic);
    checkpoints.before_update();
    actor_learner.update();
    critic_learner.update();
    schedule.step();

    const cairn::Progress before = checkpoints.progress();
    cairn::Step step{.ends_episode = (before.step + 1) % kStepsPerEpisode == 0};
    if (step.ends_episode) {
      // Playing after the update makes a checkpoint's reward that of the very weights in it.
      rollout.play(actor, critic);
      const double reward = step.metrics["reward"] = group.mean(rollout.reward());
      if (group.is_first()) std::printf("episode %" PRId64 " reward %.9g\n", before.episode + 1, reward);
    }
    result = checkpoints.end_step(step);
  }
  checkpoints.finish();
  return result.signal != 0 ? cairn::kExitPreempted : 0;
}

}  // namespace
}  // namespace example

int main(int argc, char** argv) { return example::run(example::train, argc, argv); }
