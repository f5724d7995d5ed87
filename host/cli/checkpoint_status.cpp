#include "checkpoint_status.h"

#include <nlohmann/json.hpp>
#include <set>

#include "repository/resolve.h"

namespace cairn::cli {
namespace {

constexpr const char* kCommitted = "committed";

std::string status_of(const Listed& listed, const RunView& view) {
  if (!listed.sound()) return "damaged";
  if (listed.summary->stream.empty()) return "converted";
  const Relation relation = view.relation(listed);
  if (relation == Relation::current) return kCommitted;
  if (relation == Relation::abandoned) return "abandoned";
  return relation == Relation::diverged ? "diverged" : "foreign";
}

}  // namespace

Cell CheckpointStatus::to_cell() const {
  if (latest || best) return {latest ? (best ? "latest, best" : "latest") : "best", Style::green};
  if (status == "damaged" || status == "diverged") return {status, Style::red};
  return {status, status == "abandoned" || status == "foreign" ? Style::yellow : Style::plain};
}

nlohmann::json CheckpointStatus::to_json() const { return {{"status", status}, {"latest", latest}, {"best", best}}; }

std::vector<CheckpointStatus> statuses_in(const Path& folder, const std::vector<Listed>& listed) {
  const RunView view = view_run(Store::local(), folder, listed);
  std::vector<CheckpointStatus> statuses(listed.size());
  std::set<Path> streams_with_newer;
  for (size_t i = listed.size(); i-- > 0;) {
    const Path& path = listed[i].path;
    statuses[i].status = status_of(listed[i], view);
    if (statuses[i].status == "diverged") streams_with_newer.insert(path.parent_path());
    if (statuses[i].status != kCommitted) continue;
    statuses[i].latest = streams_with_newer.insert(path.parent_path()).second;
    statuses[i].best = has_alias_best(Store::local(), listed[i]);
  }
  return statuses;
}

}  // namespace cairn::cli
