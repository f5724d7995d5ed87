#include "model/rotation.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace cairn::trainer {
namespace {

constexpr double kFullTurn = 2 * std::numbers::pi;

/// How much of each pair's frequency is slowed, from 0 to 1. Llama 3 blends by the number of turns.
at::Tensor llama3_slowed_share(const RopeScaling& scaling, const at::Tensor& frequencies) {
  const at::Tensor turns = frequencies * (static_cast<double>(scaling.original_positions) / kFullTurn);
  return ((scaling.fast_turns - turns) / (scaling.fast_turns - scaling.slow_turns)).clamp(0, 1);
}

/// YaRN blends by the index of the pair.
at::Tensor yarn_slowed_share(const ModelConfig& config, const at::Tensor& frequencies) {
  const RopeScaling& scaling = config.rope_scaling;
  const auto size = static_cast<double>(config.head_size);
  const auto pair_with = [&](double turns) {
    return size * std::log(static_cast<double>(scaling.original_positions) / (turns * kFullTurn)) /
           (2 * std::log(config.rope_theta));
  };
  const double fast = pair_with(scaling.fast_turns);
  const double slow = pair_with(scaling.slow_turns);
  const double first = std::max(scaling.truncate ? std::floor(fast) : fast, 0.0);
  const double last = std::min(scaling.truncate ? std::ceil(slow) : slow, size - 1);
  const at::Tensor pairs = torch::arange(frequencies.numel(), frequencies.options());
  return ((pairs - first) / (last == first ? 0.001 : last - first)).clamp(0, 1);
}

/// The angle by which each pair of dimensions turns from one position to the next.
at::Tensor rotary_frequencies(const ModelConfig& config, const at::TensorOptions& options) {
  const at::Tensor exponents = torch::arange(0, config.head_size, 2, options) / config.head_size;
  at::Tensor plain = at::pow(config.rope_theta, exponents).reciprocal();
  const RopeScaling& scaling = config.rope_scaling;
  switch (scaling.kind) {
    case RopeScaling::Kind::linear:
      return plain / scaling.factor;
    case RopeScaling::Kind::llama3:
      return plain.lerp(plain / scaling.factor, llama3_slowed_share(scaling, plain));
    case RopeScaling::Kind::yarn:
      return plain.lerp(plain / scaling.factor, yarn_slowed_share(config, plain));
    case RopeScaling::Kind::none:
      break;
  }
  return plain;
}

}  // namespace

Rotation::Rotation(const ModelConfig& config, const at::Tensor& hidden) {
  const at::TensorOptions exact = hidden.options().dtype(at::kFloat);
  const at::Tensor positions = torch::arange(hidden.size(1), exact);
  const at::Tensor angles = at::outer(positions, rotary_frequencies(config, exact)).unsqueeze(1);
  cos_ = (angles.cos() * config.rope_scaling.attention_factor).to(hidden.scalar_type());
  sin_ = (angles.sin() * config.rope_scaling.attention_factor).to(hidden.scalar_type());
}

at::Tensor Rotation::operator()(const at::Tensor& heads) const {
  const auto halves = heads.chunk(2, 3);
  return at::cat({halves[0] * cos_ - halves[1] * sin_, halves[1] * cos_ + halves[0] * sin_}, 3);
}

}  // namespace cairn::trainer
