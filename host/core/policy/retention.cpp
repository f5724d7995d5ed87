#include "policy/retention.h"

#include <algorithm>

namespace cairn {

bool supersedes(const Summary& newer, const Summary& older) {
  const auto newer_has = [&](const std::string& model) { return std::ranges::count(*newer.models, model) > 0; };
  const bool has_its_models = newer.complete || !newer.models || !older.models || newer.models->empty() ||
                              (!older.models->empty() && std::ranges::all_of(*older.models, newer_has));
  return has_its_models && (newer.finite || !older.finite) && (newer.resumable || !older.resumable) &&
         (newer.complete || !older.complete);
}

std::vector<size_t> best_of(const std::vector<Listed>& checkpoints, const Keep& keep) {
  std::vector<size_t> ranked;
  for (size_t i = 0; i < checkpoints.size(); ++i) {
    const Summary& checkpoint = *checkpoints[i].summary;
    if (checkpoint.finite && checkpoint.metrics.contains(keep.metric)) ranked.push_back(i);
  }
  // Among equals the older wins, so that a plateau does not churn the disk.
  std::ranges::stable_sort(ranked, {}, [&](size_t i) {
    return checkpoints[i].summary->metrics.at(keep.metric) * (keep.prefer == Prefer::lowest ? 1 : -1);
  });
  ranked.resize(std::min<size_t>(ranked.size(), keep.best));
  return ranked;
}

std::optional<size_t> successor_of(const std::vector<Listed>& checkpoints, size_t older) {
  const Summary& checkpoint = *checkpoints[older].summary;
  for (size_t i = older + 1; i < checkpoints.size(); ++i) {
    const Summary& newer = *checkpoints[i].summary;
    if (newer.progress.step >= checkpoint.progress.step && supersedes(newer, checkpoint)) return i;
  }
  return std::nullopt;
}

std::vector<Retention> decide_retention(const std::vector<Listed>& checkpoints, const Keep& keep) {
  std::vector<Retention> decisions(checkpoints.size(), Retention::keep);
  if (keeps_all(keep)) return decisions;
  for (size_t i = 0; i < checkpoints.size(); ++i) {
    const auto newer = static_cast<int64_t>(checkpoints.size() - i - 1);
    if (newer < keep.last || !successor_of(checkpoints, i)) continue;
    const bool is_milestone = keep.every_steps > 0 && checkpoints[i].summary->progress.step % keep.every_steps == 0;
    decisions[i] = is_milestone ? Retention::archive : Retention::prune;
  }
  for (const size_t best : best_of(checkpoints, keep)) decisions[best] = Retention::keep;
  return decisions;
}

}  // namespace cairn
