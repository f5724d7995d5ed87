#include "checkpoint_status.h"

#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/fail.h"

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
  if (part) return {status, part->absent.empty() ? Style::green : Style::yellow};
  if (latest || best) return {latest ? (best ? "latest, best" : "latest") : "best", Style::green};
  if (status == "damaged" || status == "diverged") return {status, Style::red};
  return {status, status == "abandoned" || status == "foreign" ? Style::yellow : Style::plain};
}

nlohmann::json CheckpointStatus::to_json() const {
  nlohmann::json json{{"status", status}, {"latest", latest}, {"best", best}};
  if (!part) return json;
  json["part"] = {{"host", part->site.host.empty() ? nlohmann::json() : nlohmann::json(part->site.host)},
                  {"files", part->here.size()},
                  {"bytes", part->bytes_here()},
                  {"absent", part->absent}};
  return json;
}

std::vector<CheckpointStatus> statuses_in(Store& store, const RunView& view, const std::vector<Listed>& listed) {
  std::vector<CheckpointStatus> statuses(listed.size());
  std::set<Path> streams_with_newer;
  std::map<Path, Path> best;  // by stream
  for (size_t i = listed.size(); i-- > 0;) {
    const Path& path = listed[i].path;
    statuses[i].status = status_of(listed[i], view);
    if (statuses[i].status == "diverged") streams_with_newer.insert(path.parent_path());
    if (statuses[i].status != kCommitted) continue;
    statuses[i].latest = streams_with_newer.insert(path.parent_path()).second;
    const auto [its_best, is_new] = best.try_emplace(path.parent_path());
    if (is_new) its_best->second = best_in_stream(store, path.parent_path());
    statuses[i].best = its_best->second == listed[i].real_path;
  }
  return statuses;
}

std::vector<CheckpointStatus> statuses_on_host(Store& store, const HostSite& site, const std::vector<Listed>& listed) {
  std::vector<CheckpointStatus> statuses(listed.size(), {"damaged"});
  std::set<Path> streams_with_newer;
  for (size_t i = listed.size(); i-- > 0;) {
    const Path& path = listed[i].path;
    if (!listed[i].sound()) continue;
    try {
      HostPart part = part_in(store, site, path, read_manifest(store, path));
      statuses[i] = {.status = part.absent.empty() ? "local" : "part",
                     .latest = streams_with_newer.insert(path.parent_path()).second,
                     .part = std::move(part)};
    } catch (const Error& error) {
      if (error.kind() != Kind::damaged) throw;
      // A running job has pruned it just now.
      if (!exists(store, path)) statuses[i].status = "part";
    }
  }
  return statuses;
}

}  // namespace cairn::cli
