// The classic control task: push a cart left or right, so that the pole hinged on it stays up.
#pragma once

#include <torch/types.h>

#include <cmath>
#include <numbers>

namespace example {

/// Several carts side by side, each on a track of its own.
class CartPoles {
 public:
  /// The cart's position and speed, and the pole's angle and angular speed.
  static constexpr int64_t kObservationSize = 4;
  /// Left and right.
  static constexpr int64_t kActions = 2;

  /// The carts start nearly at rest, by LibTorch's default generator, whose state Cairn saves.
  explicit CartPoles(int64_t count)
      : state_(torch::empty({count, kObservationSize}).uniform_(-0.05, 0.05)),
        upright_(torch::ones(count, torch::kBool)) {}

  const torch::Tensor& observations() const { return state_; }
  /// False once a cart's pole has fallen or the cart has left its track. It then moves no more.
  const torch::Tensor& upright() const { return upright_; }

  void push(const torch::Tensor& actions) {
    const auto action = actions.accessor<int64_t, 1>();
    auto state = state_.accessor<float, 2>();
    auto upright = upright_.accessor<bool, 1>();
    for (int64_t cart = 0; cart < state.size(0); ++cart) {
      if (upright[cart]) upright[cart] = advance(state[cart], action[cart] == 0 ? -kForce : kForce);
    }
  }

 private:
  // In SI units.
  static constexpr float kGravity = 9.8F;
  static constexpr float kPoleMass = 0.1F;
  static constexpr float kTotalMass = 1.1F;
  static constexpr float kHalfPole = 0.5F;
  static constexpr float kHalfTrack = 2.4F;
  static constexpr float kForce = 10;
  static constexpr float kTick = 0.02F;
  static constexpr float kSteepest = 12 * std::numbers::pi_v<float> / 180;

  /// One Euler step of the frictionless equations of motion. Says whether the cart is still upright.
  static bool advance(at::TensorAccessor<float, 1> state, float force) {
    float& position = state[0];
    float& speed = state[1];
    float& angle = state[2];
    float& spin = state[3];
    const float sine = std::sin(angle);
    const float cosine = std::cos(angle);
    const float drive = (force + kPoleMass * kHalfPole * spin * spin * sine) / kTotalMass;
    const float spin_rate =
        (kGravity * sine - cosine * drive) / (kHalfPole * (4.0F / 3 - kPoleMass * cosine * cosine / kTotalMass));
    position += kTick * speed;
    speed += kTick * (drive - kPoleMass * kHalfPole * spin_rate * cosine / kTotalMass);
    angle += kTick * spin;
    spin += kTick * spin_rate;
    return std::abs(position) < kHalfTrack && std::abs(angle) < kSteepest;
  }

  torch::Tensor state_;
  torch::Tensor upright_;
};

}  // namespace example
