#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/listing.h"
#include "commands.h"
#include "output.h"
#include "state/state_json.h"

namespace cairn::cli {
namespace {

/// A manifest says all that there is to show, so its plugin need not be installed.
Manifest describe(const Path& path) {
  Storage& storage = Storage::local();
  if (is_checkpoint(storage, path)) return read_manifest(storage, path);
  PluginPath plugins;
  Checkpoint folder(storage, plugins, path);
  Manifest manifest;
  manifest.plugin = folder.reader().plugin().library().name();
  manifest.catalog = folder.reader().catalog();
  return manifest;
}

/// "0-3,6".
std::string format_ranks(const RankList& ranks) {
  std::vector<std::string> spans;
  for (size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    spans.push_back(first == last ? std::to_string(ranks[first]) : fmt::format("{}-{}", ranks[first], ranks[last]));
  }
  return join_some(spans);
}

std::string format_layout(const Catalog& catalog, size_t tensor) {
  const Catalog::Entry& entry = catalog[tensor];
  if (entry.tied()) return "tied to " + entry.tied_to;
  const Rule& rule = entry.holdings[0].rule;
  std::vector<std::string> cuts;
  if (rule.split) cuts.push_back(fmt::format("split along {}", *rule.split));
  if (rule.flat) cuts.emplace_back("sharded");
  if (rule.stacked) cuts.emplace_back("a row each");
  if (rule.slice || entry.holdings.size() > 1) cuts = {"slices"};
  return (cuts.empty() ? "whole" : join(cuts)) + " on " + format_ranks(catalog.rank_sets()[catalog.holders(tensor)]);
}

void print_overview(const Path& path, const Manifest& manifest) {
  const Catalog& catalog = *manifest.catalog;
  const Mesh& mesh = catalog.mesh();
  const auto& [step, epoch, epoch_step, episode] = manifest.progress;
  const bool from_elsewhere = manifest.created.empty();
  std::vector<Row> rows{{"path", path}, {"plugin", manifest.plugin + " " + manifest.plugin_version}};
  if (!from_elsewhere) {
    rows.insert(
        rows.end(),
        {{"created", manifest.created},
         {"counters", fmt::format("step {}, epoch {} (+{} steps), episode {}", step, epoch, epoch_step, episode)},
         {"metrics", format_metrics(manifest.metrics)},
         {"run", manifest.run.empty() ? "" : fmt::format("{}, branch {}", manifest.run, manifest.lineage.branch)},
         {"resumed from", manifest.resumed_from},
         {"delta of", manifest.base ? manifest.base->relative + " (" + manifest.base->hash + ")" : ""},
         {"topology", fmt::format("{}: {} data x {} tensor x {} pipeline x {} sharding", count_of(mesh.size(), "rank"),
                                  mesh.data, mesh.tensor, mesh.pipeline, mesh.sharding)},
         {"on disk", format_size(manifest.bytes)}});
  }
  rows.insert(rows.end(), {{"resumable", manifest.resumable ? "yes" : "no"},
                           {"models", join(catalog.models())},
                           {"tensors", fmt::format("{}, {}", catalog.size(), format_size(catalog.bytes()))}});
  std::erase_if(rows, [](const Row& row) { return row[1].empty(); });
  print_table(rows);
}

void print_contents(const Manifest& manifest) {
  const Catalog& catalog = *manifest.catalog;
  std::vector<Row> rows{{}, {"TENSOR", "ROLE", "DTYPE", "SHAPE", "SIZE", "HELD"}};
  for (size_t tensor = 0; tensor < catalog.size(); ++tensor) {
    const TensorInfo& info = catalog[tensor];
    rows.push_back({info.title(), std::string(role_name(info.role)), std::string(dtype_name(info.dtype)),
                    format_shape(info.shape), format_size(info.bytes()), format_layout(catalog, tensor)});
  }
  print_table(rows);
  if (manifest.files.empty()) return;
  rows = {{}, {"FILE", "SIZE", "WRITTEN BY"}};
  for (const FileRecord& file : manifest.files) {
    rows.push_back({file.name, format_size(file.size), fmt::format("rank {}", file.rank)});
  }
  print_table(rows);
}

Json to_json(const Path& path, const Manifest& manifest) {
  Json json = summary_to_json(manifest);
  json.update(catalog_to_json(*manifest.catalog));
  json["path"] = path.string();
  json["models"] = manifest.catalog->models();
  json["values"] = values_to_json(manifest.values);
  json["files"] = Json::array();
  for (const FileRecord& file : manifest.files) {
    json["files"].push_back({{"name", file.name}, {"size", file.size}, {"rank", file.rank}});
  }
  return json;
}

}  // namespace

int inspect(const InspectArguments& arguments) {
  const Path path = resolve_checkpoint(Storage::local(), arguments.checkpoint);
  const Manifest manifest = describe(path);
  if (arguments.json) {
    print_json(to_json(path, manifest));
  } else {
    print_overview(path, manifest);
    print_contents(manifest);
  }
  return 0;
}

}  // namespace cairn::cli
