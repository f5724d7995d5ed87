#include "run/retention.h"

#include <algorithm>

namespace cairn {

std::vector<size_t> best_of(const std::vector<Summary>& checkpoints, const Keep& keep) {
  std::vector<size_t> ranked;
  for (size_t i = 0; i < checkpoints.size(); ++i) {
    if (checkpoints[i].finite && checkpoints[i].metrics.contains(keep.metric)) ranked.push_back(i);
  }
  // Among equals the older wins, so that a plateau does not churn the disk.
  std::ranges::stable_sort(ranked, {}, [&](size_t i) {
    return checkpoints[i].metrics.at(keep.metric) * (keep.prefer == Prefer::lowest ? 1 : -1);
  });
  ranked.resize(std::min<size_t>(ranked.size(), keep.best));
  return ranked;
}

std::vector<size_t> to_prune(const std::vector<Summary>& checkpoints, const Keep& keep) {
  if (keeps_all(keep)) return {};
  const std::vector<size_t> best = best_of(checkpoints, keep);
  std::vector<size_t> doomed;
  int64_t newer = 0;
  bool newer_is_finite = false;
  for (size_t i = checkpoints.size(); i-- > 0; ++newer) {
    const Summary& checkpoint = checkpoints[i];
    const bool kept = newer < std::max<int64_t>(keep.last, 1) || (checkpoint.finite && !newer_is_finite) ||
                      (keep.every_steps > 0 && checkpoint.progress.step % keep.every_steps == 0) ||
                      std::ranges::count(best, i) > 0;
    if (!kept) doomed.push_back(i);
    newer_is_finite = newer_is_finite || checkpoint.finite;
  }
  std::ranges::reverse(doomed);
  return doomed;
}

}  // namespace cairn
