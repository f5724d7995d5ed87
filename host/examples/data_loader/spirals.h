#pragma once

#include <torch/data/datasets/base.h>
#include <torch/types.h>

#include <numbers>

namespace example {

/// Noisy points on three spiral arms, each labelled with its arm.
struct Spirals : torch::data::datasets::Dataset<Spirals> {
  static constexpr int64_t kArms = 3;

  explicit Spirals(int64_t count) : labels(torch::arange(count) % kArms) {
    const torch::Tensor radius = torch::rand({count});
    const torch::Tensor angle = 4 * radius + labels * (2 * std::numbers::pi / kArms) + 0.4 * torch::randn({count});
    points = torch::stack({radius * angle.cos(), radius * angle.sin()}, /*dim=*/1);
  }

  /// Draws no random numbers, since the loader's workers call it in no fixed order.
  torch::data::Example<> get(size_t index) override {
    return {points[static_cast<int64_t>(index)], labels[static_cast<int64_t>(index)]};
  }

  std::optional<size_t> size() const override { return labels.size(0); }

  torch::Tensor labels;
  torch::Tensor points;
};

}  // namespace example
