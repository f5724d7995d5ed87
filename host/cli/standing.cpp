#include "standing.h"

#include <nlohmann/json.hpp>
#include <set>

namespace cairn::cli {
namespace {

constexpr const char* kCommitted = "committed";

std::string status_of(const Listed& listed, const std::optional<RunRecord>& record) {
  if (!listed.sound()) return "damaged";
  if (listed.summary->stream.empty()) return "converted";
  if (!record || !record->owns(*listed.summary)) return "foreign";
  return record->follows(*listed.summary) ? kCommitted : "abandoned";
}

}  // namespace

Cell Standing::to_cell() const {
  if (latest || best) return {latest ? (best ? "latest, best" : "latest") : "best", Style::green};
  if (status == "damaged") return {status, Style::red};
  return {status, status == "abandoned" || status == "foreign" ? Style::yellow : Style::plain};
}

nlohmann::json Standing::to_json() const { return {{"status", status}, {"latest", latest}, {"best", best}}; }

std::vector<Standing> standings_in(const Path& folder, const std::vector<Listed>& listed) {
  Storage& storage = Storage::local();
  const std::optional<RunRecord> record = find_run_record(storage, folder, listed);
  std::vector<Standing> standings(listed.size());
  std::set<Path> streams_with_newer;
  for (size_t i = listed.size(); i-- > 0;) {
    const Path& path = listed[i].path;
    standings[i].status = status_of(listed[i], record);
    if (standings[i].status != kCommitted) continue;
    std::error_code no_link;
    standings[i].latest = streams_with_newer.insert(path.parent_path()).second;
    standings[i].best = read_symlink(path.parent_path() / "best", no_link) == path.filename();
  }
  return standings;
}

}  // namespace cairn::cli
