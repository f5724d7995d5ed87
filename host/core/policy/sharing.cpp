#include "policy/sharing.h"

#include <algorithm>

#include "policy/retention.h"

namespace cairn {
namespace {

/// The newest, and each that may outlast all that are newer.
void add_possible_fallbacks(const std::vector<Listed>& saved, const Keep& keep, std::vector<size_t>& fallbacks) {
  // Cut down, on the way back, to those that are better than all that are newer. A worse one is pruned first.
  std::vector<size_t> best = best_of(saved, keep);
  for (size_t i = saved.size(); i-- > 0;) {
    const bool stays_for_good =
        keeps_all(keep) || (keep.every_steps > 0 && saved[i].summary->progress.step % keep.every_steps == 0);
    const auto place = std::ranges::find(best, i);
    if (stays_for_good || place != best.end() || !successor_of(saved, i)) fallbacks.push_back(i);
    if (stays_for_good) return;
    best.erase(place, best.end());
  }
}

}  // namespace

SharingChoice choose_sharing(const std::vector<Listed>& saved, const Keep& keep, int64_t step) {
  if (saved.empty()) return {};
  if (keep.last == 1 && keep.best == 0 && keep.every_steps == 0) return {.source = saved.size() - 1};
  SharingChoice choice;
  std::vector<Listed> before = saved;
  // A save of the same step replaces it, unless it has to give way. So either it or the one before is the fallback.
  if (before.back().summary->progress.step == step) {
    before.pop_back();
    choice.fallbacks.push_back(before.size());
  }
  add_possible_fallbacks(before, keep, choice.fallbacks);
  if (before.size() >= 2) choice.source = before.size() - 2;
  return choice;
}

}  // namespace cairn
