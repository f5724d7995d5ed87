#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "checkpoint/listing.h"
#include "commands.h"
#include "output.h"

namespace cairn::cli {
namespace {

std::string status_of(const Listed& listed, const std::optional<RunRecord>& record) {
  if (!listed.sound()) return "damaged";
  if (listed.summary->stream.empty()) return "converted";
  if (!record->owns(*listed.summary)) return "other run";
  return record->follows(*listed.summary) ? "committed" : "abandoned";
}

nlohmann::json to_json(const Listed& listed, const std::string& status) {
  nlohmann::json json = listed.summary ? summary_to_json(*listed.summary)
                                       : nlohmann::json{{"step", nullptr}, {"plugin", nullptr}, {"bytes", nullptr}};
  json["path"] = listed.path.string();
  json["status"] = status;
  return json;
}

Row to_row(const Listed& listed, const std::string& status) {
  if (!listed.summary) return {listed.path, "", "", "", "", status};
  const Summary& summary = *listed.summary;
  return {
      listed.path, std::to_string(summary.progress.step), summary.plugin, format_size(summary.bytes), summary.created,
      status,      format_metrics(summary.metrics)};
}

}  // namespace

int ls(const ListArguments& arguments) {
  Storage& storage = Storage::local();
  const Path& folder = arguments.folder;
  if (!is_folder(storage, folder)) fail(Kind::usage, "{} is not a folder", folder.string());
  if (is_checkpoint(storage, folder)) {
    fail(Kind::usage, "{} is one checkpoint. Use `cairn inspect`, or list the folder above it.", folder.string());
  }
  const std::vector<Listed> listed = list_run(storage, folder);
  const std::optional<RunRecord> record = find_run_record(storage, folder, listed);

  nlohmann::json json = nlohmann::json::array();
  std::vector<Row> rows{{"PATH", "STEP", "PLUGIN", "SIZE", "CREATED", "STATUS", "METRICS"}};
  for (const Listed& one : listed) {
    json.push_back(to_json(one, status_of(one, record)));
    rows.push_back(to_row(one, status_of(one, record)));
  }
  if (arguments.json) {
    print_json(json);
  } else if (listed.empty()) {
    log::info("{} holds no checkpoints", folder.string());
  } else {
    print_table(rows);
  }
  return 0;
}

}  // namespace cairn::cli
