#include "planes/grouping.h"

#include <algorithm>
#include <functional>
#include <numbers>
#include <span>

namespace cairn::plugin::planes {
namespace {

constexpr double kMinShare = 0.97;
// In bits a value. Coding two groups to a symbol wins about half of this back.
constexpr double kMaxLoss = 0.05;

}  // namespace

std::optional<Groups> choose_groups(const Sample& sample) {
  std::array<uint8_t, 128> evens{};
  for (size_t i = 0; i < evens.size(); ++i) evens[i] = static_cast<uint8_t>(2 * i);
  const auto count_of = [&](uint8_t even) { return sample.count_in({even, 2}); };
  std::ranges::stable_sort(evens, std::greater(), count_of);

  Groups groups{};
  std::copy_n(evens.begin(), groups.evens.size(), groups.evens.begin());
  groups.marker = evens.back();

  // Pearson's statistic gives the entropy that is lost by treating a group's values as equally likely.
  double chi_squared = 0;
  double held = 0;
  for (size_t group = 0; group < Groups::kCount; ++group) {
    double sum = 0;
    double squares = 0;
    for (const uint8_t even : std::span(groups.evens).subspan(4 * group, 4)) {
      for (const uint8_t value : {even, static_cast<uint8_t>(even + 1)}) {
        const auto count = static_cast<double>(sample.count_in({value, 1}));
        sum += count;
        squares += count * count;
      }
    }
    if (sum > 0) chi_squared += (8 * squares / sum) - sum;
    held += sum;
  }
  const auto size = static_cast<double>(sample.size());
  if (held < kMinShare * size || chi_squared > kMaxLoss * 2 * std::numbers::ln2 * size) return std::nullopt;
  return groups;
}

}  // namespace cairn::plugin::planes
