#include "policy/branches.h"

#include <algorithm>

namespace cairn {
namespace {

/// Notes a branch, and all that led to it, as something that `history` was begun in view of.
void leave_behind(History& history, const Lineage& branch, const History& its_history) {
  for (const JobSteps* steps : {&its_history.ancestors, &its_history.undone, &its_history.seen}) {
    extend(history.seen, *steps);
  }
  history.earlier_branches.insert(branch.id);
  history.earlier_branches.insert(its_history.earlier_branches.begin(), its_history.earlier_branches.end());
}

}  // namespace

bool is_identified(const Listed& listed) {
  if (!listed.summary) return false;
  return !listed.is_marked_damaged() || listed.summary->stream.empty() || listed.summary->stream == listed.stream();
}

RunRecord new_record(std::string run_id, std::string branch_id, const std::vector<Listed>& listed,
                     const RunSite& site) {
  RunRecord record{.id = std::move(run_id), .lineage = {.id = std::move(branch_id)}};
  for (const Listed& one : listed) {
    if (!is_identified(one) && !site.in_a_stream(one)) record.earlier_damage.push_back(one.short_name());
  }
  return record;
}

bool have_same_origin(const Lineage& a, const Lineage& b) {
  // There is no relative path between a folder and a URL.
  const bool has_moved_along = !a.origin_relative.empty() && a.origin_relative == b.origin_relative;
  return a.origin_mode == b.origin_mode && (a.origin == b.origin || has_moved_along);
}

bool descends_from(const RunRecord& record, const Lineage& named) {
  return have_same_origin(record.lineage, named) || std::ranges::any_of(record.earlier, [&](const Lineage& earlier) {
           return have_same_origin(earlier, named) &&
                  std::ranges::count(record.lineage.forks, earlier.branch, &Lineage::Fork::branch) > 0;
         });
}

RunRecord branched(RunRecord record, Lineage named, const Summary* loaded, const std::vector<Listed>& listed,
                   const RunSite& site) {
  const bool is_own = loaded != nullptr && record.owns(*loaded);
  History history;
  named.branch = std::max(record.lineage.branch, is_own ? loaded->lineage.branch : 0) + 1;
  if (is_own && named.origin_mode == LoadMode::train) {
    history = history_after(*loaded, listed);
    for (const auto& [branch, step] : loaded->lineage.forks) {
      named.forks.push_back({branch, std::min(step, loaded->progress.step)});
    }
    named.forks.push_back({loaded->lineage.branch, loaded->progress.step});
  }
  leave_behind(history, record.lineage, record.history);
  if (is_own) leave_behind(history, loaded->lineage, history_after(*loaded));
  record.earlier_damage.clear();
  for (const Listed& one : listed) {
    if (!is_identified(one)) record.earlier_damage.push_back(one.short_name());
    if (!one.summary) continue;
    named.branch = std::max(named.branch, one.summary->lineage.branch + 1);
    if (record.owns(*one.summary) || site.in_a_stream(one)) {
      leave_behind(history, one.summary->lineage, history_after(*one.summary));
    }
  }
  const bool origin_is_saved = is_own && !loaded->stream.empty();
  record.origin_sequence = origin_is_saved ? loaded->sequence : 0;
  record.origin_job = origin_is_saved ? loaded->job : "";
  if (!record.lineage.origin.empty()) record.earlier.push_back(record.lineage);
  record.lineage = std::move(named);
  record.history = std::move(history);
  return record;
}

}  // namespace cairn
