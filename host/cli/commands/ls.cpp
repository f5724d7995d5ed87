#include <unistd.h>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "base/url.h"
#include "checkpoint_status.h"
#include "commands.h"
#include "manifest/markers.h"
#include "plugin_flags.h"

namespace cairn::cli {
namespace {

using Bytes = std::optional<uint64_t>;

nlohmann::json to_json(const Listed& listed, const CheckpointStatus& status, Bytes tensor_bytes) {
  nlohmann::json json = listed.summary ? summary_to_json(*listed.summary)
                                       : nlohmann::json{{"step", nullptr}, {"plugin", nullptr}, {"bytes", nullptr}};
  json.update(status.to_json());
  json["path"] = listed.path.string();
  json["tensor_bytes"] = tensor_bytes ? nlohmann::json(*tensor_bytes) : nlohmann::json();
  return json;
}

Row to_row(const Listed& listed, const CheckpointStatus& status, Bytes tensor_bytes) {
  if (!listed.summary) return {listed.path.string(), status.to_cell()};
  const Summary& summary = *listed.summary;
  return {listed.path.string(),
          status.to_cell(),
          Cell::number(std::to_string(summary.progress.step)),
          summary.plugin,
          Cell::number(format_size(summary.bytes)),
          Cell::number(tensor_bytes ? format_ratio(*tensor_bytes, summary.bytes) : ""),
          format_time(summary.created),
          format_metrics(summary)};
}

size_t columns_that_fit(const std::vector<Row>& rows) {
  constexpr size_t kAlwaysShown = 3;
  const size_t room = terminal_columns(STDOUT_FILENO).value_or(SIZE_MAX);
  const std::vector<size_t> widths = column_widths(rows);
  size_t shown = 0;
  for (size_t used = 0; shown < widths.size(); used += widths[shown++] + kColumnGap) {
    if (shown >= kAlwaysShown && used + widths[shown] > room) break;
  }
  return shown;
}

/// Wrapped rows are hard to read. So on a narrow terminal the paths lose the folder that they share, and then the
/// last columns are dropped. `inspect` still shows those.
void fit_to_terminal(std::vector<Row>& rows, const Path& folder) {
  if (columns_that_fit(rows) == rows.front().size()) return;
  for (size_t i = 1; i < rows.size(); ++i) rows[i][0].text = Path(rows[i][0].text).lexically_relative(folder);
  const size_t shown = columns_that_fit(rows);
  for (Row& row : rows) row.resize(std::min(row.size(), shown), "");
}

void point_to_runs_below(Store& store, const Path& folder) {
  std::vector<std::string> runs;
  for (const Path& run : find_runs_below(store, folder)) runs.push_back(run);
  if (!runs.empty()) log::info("each run below it has a listing of its own: {}", join_some(runs));
}

}  // namespace

int ls(const ListArguments& arguments) {
  const PluginPath plugins = plugin_path(arguments.plugin_folders);
  RoutingStore store(plugins);
  const Path& folder = arguments.folder;
  const bool is_alias = read_alias(store, folder).has_value();
  if (!is_alias && !is_folder(store, folder)) {
    fail(Kind::usage, "{} is not a folder{}", folder.string(), is_url(folder) ? ": no key lies below it" : "");
  }
  if (is_alias || is_checkpoint(store, folder)) {
    fail(Kind::usage, "{} is one checkpoint. Use `cairn inspect`, or list the folder above it.", folder.string());
  }
  const auto [listed, tensor_bytes] = list_run_with_sizes(store, folder);
  const std::vector<CheckpointStatus> statuses = statuses_in(store, folder, listed);

  if (arguments.json) {
    nlohmann::json json = nlohmann::json::array();
    for (size_t i = 0; i < listed.size(); ++i) json.push_back(to_json(listed[i], statuses[i], tensor_bytes[i]));
    print_json(json);
  } else if (listed.empty()) {
    log::info("{} holds no checkpoints", folder.string());
  } else {
    std::vector<Row> rows{{"PATH", "STATUS", Cell::number("STEP"), "PLUGIN", Cell::number("SIZE"),
                           Cell::number("RATIO"), "CREATED", "METRICS"}};
    for (size_t i = 0; i < listed.size(); ++i) rows.push_back(to_row(listed[i], statuses[i], tensor_bytes[i]));
    fit_to_terminal(rows, folder);
    print_table(with_heading(std::move(rows)));
  }
  // In a bucket, that would take several requests for each checkpoint of a stream.
  if (listed.empty() || !is_url(folder)) point_to_runs_below(store, folder);
  return 0;
}

}  // namespace cairn::cli
