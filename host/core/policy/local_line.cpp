#include "policy/local_line.h"

#include <algorithm>
#include <ranges>

namespace cairn {

bool is_on_current_branch(const Summary& checkpoint, const RunRecord& record) {
  return record.owns(checkpoint) && (checkpoint.lineage.id == record.lineage.id || follows(record.history, checkpoint));
}

std::vector<Listed> local_line(const std::vector<Listed>& local, const std::vector<Listed>& durable,
                               const RunRecord& record, const RunSite& site) {
  const auto counts = [&](const Listed& one) {
    return site.is_witness(one) && one.summary->complete && is_on_current_branch(*one.summary, record);
  };
  const auto newest_first = durable | std::views::reverse;
  const auto newest_durable = std::ranges::find_if(newest_first, counts);
  const auto leads_to = [](const Summary& earlier, const Summary& later) {
    return earlier.sequence < later.sequence && accounts_for(later, earlier);
  };
  const auto agrees_with_durable = [&](const Summary& checkpoint) {
    return newest_durable == newest_first.end() || leads_to(*newest_durable->summary, checkpoint) ||
           leads_to(checkpoint, *newest_durable->summary);
  };

  std::vector<Listed> line;
  for (const Listed& one : local | std::views::reverse) {
    if (!counts(one) || !agrees_with_durable(*one.summary)) continue;
    if (line.empty() || leads_to(*one.summary, *line.front().summary)) line.push_back(one);
  }
  std::ranges::reverse(line);
  return line;
}

}  // namespace cairn
