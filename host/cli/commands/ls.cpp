#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "base/try_to.h"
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

Row to_row_on_host(const Listed& listed, const CheckpointStatus& status) {
  if (!listed.summary || !status.part) return {listed.path.string(), status.to_cell()};
  const Summary& summary = *listed.summary;
  return {listed.path.string(),
          status.to_cell(),
          Cell::number(std::to_string(summary.progress.step)),
          Cell::number(fmt::format("{} of {}", status.part->here.size(), status.part->files_in_all())),
          Cell::number(format_size(status.part->bytes_here()) + " of " + format_size(summary.bytes)),
          summary.plugin,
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

/// A folder's checkpoints, oldest first.
struct FolderListing : SizedListing {
  Path folder;
  std::vector<CheckpointStatus> statuses;
  std::optional<HostSite> site;  ///< if it is a host's folder, or a stream's in that
};

FolderListing list_on_host(Store& store, const Path& folder, const HostSite& site) {
  FolderListing listing{list_run_with_sizes(store, folder), folder, {}, site};
  listing.statuses = statuses_on_host(store, site, listing.listed);
  return listing;
}

/// Adds the listing of a host's folder, if it is one and is not there yet.
void add_host_folder(Store& store, const Path& folder, std::vector<FolderListing>& listings) {
  if (std::ranges::count(listings, folder, &FolderListing::folder) > 0) return;
  try {
    if (const auto site = find_host_site(store, folder, 0)) listings.push_back(list_on_host(store, folder, *site));
  } catch (const Error& error) {
    warn_of_unreadable(folder, error);
  }
}

void print_as_json(const std::vector<FolderListing>& listings) {
  std::vector<std::pair<const FolderListing*, size_t>> entries;
  for (const FolderListing& listing : listings) {
    for (size_t i = 0; i < listing.listed.size(); ++i) entries.emplace_back(&listing, i);
  }
  std::ranges::stable_sort(entries, is_older,
                           [](const auto& entry) -> const Listed& { return entry.first->listed[entry.second]; });
  nlohmann::json json = nlohmann::json::array();
  for (const auto& [listing, i] : entries) {
    json.push_back(to_json(listing->listed[i], listing->statuses[i], listing->tensor_bytes[i]));
  }
  print_json(json);
}

void print_as_table(const FolderListing& listing) {
  std::vector<Row> rows{{"PATH", "STATUS", Cell::number("STEP"), "PLUGIN", Cell::number("SIZE"), Cell::number("RATIO"),
                         "CREATED", "METRICS"}};
  if (listing.site) {
    print_line(fmt::format("What {} holds of the local checkpoints{}:", listing.site->title(),
                           listing.site->run_folder.empty() ? "" : " of " + listing.site->run_folder));
    rows = {{"PATH", "STATUS", Cell::number("STEP"), Cell::number("FILES HERE"), Cell::number("SIZE HERE"), "PLUGIN",
             "CREATED", "METRICS"}};
  }
  for (size_t i = 0; i < listing.listed.size(); ++i) {
    const CheckpointStatus& status = listing.statuses[i];
    rows.push_back(listing.site ? to_row_on_host(listing.listed[i], status)
                                : to_row(listing.listed[i], status, listing.tensor_bytes[i]));
  }
  fit_to_terminal(rows, listing.folder);
  print_table(with_heading(std::move(rows)));
}

void print_as_tables(const std::vector<FolderListing>& listings) {
  bool has_printed = false;
  for (const FolderListing& listing : listings) {
    if (listing.listed.empty()) continue;
    if (std::exchange(has_printed, true)) print_line();
    print_as_table(listing);
  }
  if (!has_printed) log::info("{} holds no checkpoints", listings.front().folder.string());
}

void mention_prepared_drafts(Store& store, const Path& folder) {
  std::vector<Path> streams{folder};
  if (is_host_folder(store, folder)) {
    for (const std::string& name : store.list(folder)) streams.push_back(folder / name);
  }
  for (const Path& stream : streams) {
    if (!is_folder(store, stream)) continue;
    for (const std::string& name : prepared_in(store, stream)) {
      log::info("{} also has files of {}, prepared but not yet committed. A start commits them if another host has",
                folder.string(), name);
    }
  }
}

void explain_local_streams(Store& store, const std::vector<FolderListing>& listings,
                           const std::map<std::string, Path>& local_streams) {
  bool has_parts = false;
  for (const FolderListing& listing : listings) {
    if (!listing.site) continue;
    has_parts = has_parts || !listing.listed.empty();
    try_to("look for prepared drafts", [&] { mention_prepared_drafts(store, listing.folder); });
  }
  if (has_parts) {
    log::info(
        "each host holds only its own part of the local checkpoints. A start takes the newest checkpoint that is "
        "durable, or that its hosts have all of between them");
    return;
  }
  for (const auto& [stream, here] : local_streams) {
    log::info(
        "the stream {} saves to the hosts' own disks, on this one in {}. Unless the run has finished, its hosts "
        "may hold a newer checkpoint than any that is listed here",
        stream, here.string());
  }
}

void require_listable(Store& store, const Path& folder) {
  const bool is_alias = read_alias(store, folder).has_value();
  if (!is_alias && !is_folder(store, folder)) {
    refuse_local_stream_in_run_folder(store, folder);
    fail(Kind::usage, "{} is not a folder{}", folder.string(), is_url(folder) ? ": no key lies below it" : "");
  }
  if (is_alias || is_checkpoint(store, folder)) {
    fail(Kind::usage, "{} is one checkpoint. Use `cairn inspect`, or list the folder above it.", folder.string());
  }
}

}  // namespace

int ls(const ListArguments& arguments) {
  const PluginPath plugins = plugin_path(arguments.plugin_folders);
  RoutingStore store(plugins);
  const Path& folder = arguments.folder;
  require_listable(store, folder);

  std::vector<FolderListing> listings;
  std::map<std::string, Path> local_streams;
  if (const std::optional<HostSite> site = find_host_site(store, folder, 1)) {
    listings.push_back(list_on_host(store, folder, *site));
  } else {
    FolderListing own{list_run_with_sizes(store, folder), folder};
    const RunView view = view_run(store, folder, own.listed);
    own.statuses = statuses_in(store, view, own.listed);
    listings.push_back(std::move(own));
    if (view.record) local_streams = local_streams_here(*view.record);
    if (view.site.path == folder) {
      for (const auto& [stream, here] : local_streams) add_host_folder(store, here.parent_path(), listings);
    }
  }
  std::vector<std::string> runs_below;
  // In a bucket, that would take several requests for each checkpoint of a stream.
  if (listings.front().listed.empty() || !is_url(folder)) {
    for (const Path& run : find_runs_below(store, folder)) {
      if (folder / run.filename() == run && is_host_folder(store, run)) {
        add_host_folder(store, run, listings);
      } else {
        runs_below.push_back(run);
      }
    }
  }

  arguments.json ? print_as_json(listings) : print_as_tables(listings);
  explain_local_streams(store, listings, local_streams);
  if (!runs_below.empty()) log::info("each run below it has a listing of its own: {}", join_some(runs_below));
  return 0;
}

}  // namespace cairn::cli
