// One episode's experience, and the losses of proximal policy optimization (PPO) on it.
#pragma once

#include <cairn/state.h>

#include "cart_pole.h"
#include "learner.h"

namespace example {

/// Several steps learn from one rollout, and a signal may stop the run after any of them. So the rollout is
/// training state as much as the weights are.
class Rollout : public cairn::Stateful {
 public:
  struct Losses {
    torch::Tensor actor;
    torch::Tensor critic;
  };

  void describe(cairn::State& state) override {
    const cairn::Placement own{.per_rank = true};
    state.tensor("observations", observations_, own);
    state.tensor("upright", upright_, own);
    state.tensor("actions", actions_, own);
    state.tensor("log_probabilities", log_probabilities_, own);
    state.tensor("advantages", advantages_, own);
    state.tensor("returns", returns_, own);
  }

  /// Replaces the experience with a new episode's, which lasts until every pole is down or time is up.
  void play(Network& actor, Network& critic) {
    const torch::NoGradGuard no_grad;
    CartPoles carts(kCarts);
    // What an early end leaves unwritten is masked by upright_.
    upright_.zero_();
    for (int64_t tick = 0; tick <= kTicks; ++tick) {
      observations_[tick] = carts.observations();
      upright_[tick] = carts.upright();
      if (tick == kTicks || !carts.upright().any().item<bool>()) break;
      const torch::Tensor policy = actor.forward(carts.observations()).log_softmax(1);
      const torch::Tensor choice = policy.exp().multinomial(1);
      actions_[tick] = choice.squeeze(1);
      log_probabilities_[tick] = policy.gather(1, choice).squeeze(1);
      carts.push(actions_[tick]);
    }
    estimate_advantages(critic);
  }

  /// How many ticks the average pole stayed up, out of 200.
  double reward() const { return played().sum().item<double>() / kCarts; }

  /// On a random minibatch.
  Losses losses(Network& actor, Network& critic) const {
    const torch::Tensor moves = played().flatten().nonzero().squeeze(1);
    const torch::Tensor chosen = moves.index_select(0, torch::randint(moves.numel(), {kMinibatch}));
    const auto pick = [&](const torch::Tensor& all) { return all.flatten(0, 1).index_select(0, chosen); };

    const torch::Tensor seen = pick(observations_);
    const torch::Tensor policy = actor.forward(seen).log_softmax(1);
    const torch::Tensor ratio =
        (policy.gather(1, pick(actions_).unsqueeze(1)).squeeze(1) - pick(log_probabilities_)).exp();
    const torch::Tensor raw = pick(advantages_);
    const torch::Tensor advantage = (raw - raw.mean()) / (raw.std() + 1e-8);
    return {.actor = -torch::minimum(ratio * advantage, ratio.clamp(1 - kClip, 1 + kClip) * advantage).mean(),
            .critic = torch::mse_loss(critic.forward(seen).squeeze(1), pick(returns_))};
  }

 private:
  static constexpr int64_t kCarts = 16;
  static constexpr int64_t kTicks = 200;
  static constexpr int64_t kMinibatch = 512;
  static constexpr double kDiscount = 0.98;
  static constexpr double kTraceDecay = 0.95;
  static constexpr double kClip = 0.2;

  torch::Tensor played() const { return upright_.narrow(0, 0, kTicks); }

  /// Generalized advantage estimation. A tick's reward is scaled so that a pole that never falls is worth 1.
  void estimate_advantages(Network& critic) {
    const torch::Tensor values = critic.forward(observations_).squeeze(2) * upright_;
    const torch::Tensor now = values.narrow(0, 0, kTicks);
    const torch::Tensor next = values.narrow(0, 1, kTicks);
    advantages_ = ((1 - kDiscount) + kDiscount * next - now) * played();
    for (int64_t tick = kTicks - 1; tick > 0; --tick) {
      advantages_[tick - 1].add_(advantages_[tick], kDiscount * kTraceDecay);
    }
    returns_ = advantages_ + now;
  }

  // By tick and cart. The first two also hold where the last tick led, for the critic to value.
  torch::Tensor observations_ = torch::zeros({kTicks + 1, kCarts, CartPoles::kObservationSize});
  torch::Tensor upright_ = torch::zeros({kTicks + 1, kCarts}, torch::kBool);
  torch::Tensor actions_ = torch::zeros({kTicks, kCarts}, torch::kLong);
  torch::Tensor log_probabilities_ = torch::zeros({kTicks, kCarts});
  torch::Tensor advantages_ = torch::zeros({kTicks, kCarts});
  torch::Tensor returns_ = torch::zeros({kTicks, kCarts});
};

}  // namespace example
