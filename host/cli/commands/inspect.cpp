#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "checkpoint/foreign_contents.h"
#include "checkpoint_status.h"
#include "commands.h"
#include "foreign/stored_optimizer.h"
#include "foreign/summary.h"
#include "plugin_flags.h"
#include "repository/resolve.h"
#include "state/state_json.h"

namespace cairn::cli {
namespace {

/// What another program's checkpoint holds beside its weights.
struct Holdings {
  std::vector<std::pair<std::string, std::string>> rows;
  bool can_resume = false;
  bool has_optimizer = false;
};

struct Described {
  Manifest manifest;
  Holdings holdings;
};

Holdings holdings_of(Checkpoint& checkpoint) {
  const std::string_view text = foreign_contents_of(checkpoint);
  if (text.empty()) return {};
  const Contents contents(checkpoint.reader(), text);
  return {summarize_contents(contents), true, !find_optimizers(contents.top()).empty()};
}

Described describe(Store& store, const Path& path, PluginPath& plugins) {
  Manifest manifest;
  if (is_checkpoint(store, path)) {
    manifest = read_manifest(store, path);
    // Such a manifest says all that there is to show, so its plugin need not be installed.
    if (!manifest.values.contains(kContentsValue)) return {std::move(manifest)};
  }
  Checkpoint source(store, plugins, path);
  manifest.plugin = source.reader().plugin().library().name();
  manifest.catalog = source.reader().catalog();
  return {std::move(manifest), holdings_of(source)};
}

std::string format_resumable(const Described& described) {
  if (described.manifest.resumable || described.holdings.has_optimizer) return "yes";
  return described.holdings.can_resume ? "yes, but it has no optimizer" : "no";
}

bool is_foreign(const Manifest& described) { return described.created.empty(); }

/// Gives nothing for a model folder that Cairn did not write. An error about the stream's other checkpoints is only
/// a warning, so that this one is still shown.
std::optional<CheckpointStatus> status_of(Store& store, const Path& checkpoint) {
  if (!is_checkpoint(store, checkpoint)) return std::nullopt;
  try {
    const Path path = normal_path(checkpoint);
    const Path stream = path.parent_path();
    const std::vector<Listed> listed = list_stream(store, stream);
    const auto own = std::ranges::find(listed, path, &Listed::path);
    const std::optional<HostSite> site = find_host_site(store, path, 2);
    // A prepared draft is in no listing.
    if (own == listed.end() && site) return CheckpointStatus{.status = "part", .part = find_part(store, path)};
    if (own == listed.end()) return std::nullopt;
    return (site ? statuses_on_host(store, *site, listed)
                 : statuses_in(store, view_run(store, stream, listed), listed))[own - listed.begin()];
  } catch (const Error& error) {
    log::warning("cannot tell where {} stands in its run: {}", checkpoint.string(), error.what());
  }
  return std::nullopt;
}

std::string format_layout(const Catalog& catalog, size_t tensor) {
  const Catalog::Entry& entry = catalog[tensor];
  if (entry.tied()) return "tied to " + entry.tied_to;
  const Rule& rule = entry.holdings[0].rule;
  std::vector<std::string> cuts;
  if (rule.split) cuts.push_back(fmt::format("split along {}", *rule.split));
  for (const ChunkCut& cut : rule.chunks) cuts.push_back(fmt::format("{} chunks along {}", cut.parts, cut.dimension));
  if (rule.flat) cuts.emplace_back("sharded");
  if (rule.stacked) cuts.emplace_back("a row each");
  if (rule.slice || entry.holdings.size() > 1) cuts = {"slices"};
  return (cuts.empty() ? "whole" : join(cuts)) + " on " + format_ranks(catalog.rank_sets()[catalog.holders(tensor)]);
}

std::string format_part(const std::optional<CheckpointStatus>& status) {
  if (!status || !status->part) return "";
  const HostPart& part = *status->part;
  return fmt::format("{} of {} ({}) on {}{}", part.here.size(), count_of(part.files_in_all(), "file"),
                     format_size(part.bytes_here()), part.site.title(),
                     part.absent.empty() ? "" : "; what follows is from the manifest, and is about all of it");
}

void print_overview(const Path& path, const Described& described, const std::optional<CheckpointStatus>& status) {
  const Manifest& manifest = described.manifest;
  const Catalog& catalog = *manifest.catalog;
  const Mesh& mesh = catalog.mesh();
  const auto& [step, epoch, epoch_step, episode] = manifest.progress;
  // A conversion of another program's checkpoint has its counters among what it holds.
  const std::string counters = described.holdings.can_resume ? ""
                                                             : fmt::format("step {}, epoch {} (+{} steps), episode {}",
                                                                           step, epoch, epoch_step, episode);
  std::vector<Row> rows{{"path", path.string()},
                        {"status", status ? status->to_cell() : Cell("")},
                        {"here", format_part(status)},
                        {"plugin", manifest.plugin + " " + manifest.plugin_version}};
  if (!is_foreign(manifest)) {
    rows.insert(
        rows.end(),
        {{"created", format_time(manifest.created)},
         {"counters", counters},
         {"metrics", format_metrics(manifest)},
         {"run", manifest.run.empty() ? "" : fmt::format("{}, branch {}", manifest.run, manifest.lineage.branch)},
         {"resumed from", manifest.resumed_from},
         {"delta of", manifest.base ? manifest.base->relative + " (" + manifest.base->hash + ")" : ""},
         {"topology", fmt::format("{}: {} data x {} tensor x {} pipeline x {} sharding", count_of(mesh.size(), "rank"),
                                  mesh.data, mesh.tensor, mesh.pipeline, mesh.sharding)},
         {"on disk", format_size(manifest.bytes)},
         {"ratio", format_ratio(catalog.bytes(), manifest.bytes)}});
  }
  rows.insert(rows.end(), {{"resumable", format_resumable(described)},
                           {"models", join(catalog.models())},
                           {"tensors", fmt::format("{}, {}", catalog.size(), format_size(catalog.bytes()))}});
  std::erase_if(rows, [](const Row& row) { return row[1].text.empty(); });
  print_table(rows);
}

void print_holdings(const Holdings& holdings) {
  if (holdings.rows.empty()) return;
  std::vector<Row> rows{{"KEY", "HOLDS"}};
  for (const auto& [key, what] : holdings.rows) rows.push_back({key, what});
  print_line();
  print_table(with_heading(rows));
}

void print_contents(const Manifest& manifest, const std::vector<std::string>& absent) {
  const Catalog& catalog = *manifest.catalog;
  std::vector<Row> rows{{"TENSOR", "ROLE", "DTYPE", "SHAPE", Cell::number("SIZE"), "HELD"}};
  for (size_t tensor = 0; tensor < catalog.size(); ++tensor) {
    const TensorInfo& info = catalog[tensor];
    rows.push_back({info.title(), std::string(role_name(info.role)), std::string(dtype_name(info.dtype)),
                    format_shape(info.shape), Cell::number(format_size(info.bytes())), format_layout(catalog, tensor)});
  }
  print_line();
  print_table(with_heading(rows));
  if (manifest.files.empty()) return;
  rows = {{"FILE", Cell::number("SIZE"), "WRITTEN BY"}};
  const std::set<std::string> elsewhere(absent.begin(), absent.end());
  if (!elsewhere.empty()) rows[0].emplace_back("HERE");
  for (const FileRecord& file : manifest.files) {
    rows.push_back({file.name, Cell::number(format_size(file.size)), fmt::format("rank {}", file.rank)});
    if (!elsewhere.empty()) rows.back().emplace_back(elsewhere.contains(file.name) ? "no" : "yes");
  }
  print_line();
  print_table(with_heading(rows));
}

Json to_json(const Path& path, const Described& described, const std::optional<CheckpointStatus>& status) {
  const Manifest& manifest = described.manifest;
  Json json = is_foreign(manifest) ? Json{{"step", nullptr}, {"plugin", manifest.plugin}, {"bytes", nullptr}}
                                   : summary_to_json(manifest);
  json.update(catalog_to_json(*manifest.catalog));
  json["path"] = path.string();
  json.update(status ? status->to_json() : Json{{"status", nullptr}, {"latest", false}, {"best", false}});
  json["tensor_bytes"] = manifest.catalog->bytes();
  json["models"] = manifest.catalog->models();
  json["values"] = values_to_json(manifest.values);
  json["resumable"] = manifest.resumable || described.holdings.can_resume;
  json["contents"] = Json::array();
  for (const auto& [key, what] : described.holdings.rows) json["contents"].push_back({{"key", key}, {"holds", what}});
  json["files"] = Json::array();
  for (const FileRecord& file : manifest.files) {
    json["files"].push_back({{"name", file.name}, {"size", file.size}, {"rank", file.rank}});
  }
  return json;
}

}  // namespace

int inspect(const InspectArguments& arguments) {
  PluginPath plugins = plugin_path(arguments.plugin_folders);
  RoutingStore store(plugins);
  const Path path = resolve_checkpoint_or_part(store, arguments.checkpoint);
  const Described described = describe(store, path, plugins);
  const std::optional<CheckpointStatus> status = status_of(store, path);
  if (arguments.json) {
    print_json(to_json(path, described, status));
  } else {
    print_overview(path, described, status);
    print_holdings(described.holdings);
    print_contents(described.manifest, status && status->part ? status->part->absent : std::vector<std::string>());
  }
  return 0;
}

}  // namespace cairn::cli
