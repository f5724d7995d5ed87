// Plans a 70B-parameter catalog for up to 4,096 ranks. It is a simulation: one process plays the ranks
// with the real host and plugins, and no tensor data exists.
#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"
#include "benchmarks/benchmarks.h"
#include "benchmarks/llama.h"
#include "group/alike.h"
#include "group/group.h"
#include "save/coverage.h"
#include "save/report.h"
#include "save/routes.h"
#include "state/state_json.h"

namespace cairn {
namespace {

/// What the ranks would have exchanged: the ranks of each kind, and declarations from one of them.
using Exchanged = std::vector<SharedText>;

Exchanged exchange(const Mesh& mesh) {
  Exchanged exchanged;
  for (int stage = 0; stage < mesh.pipeline; ++stage) {
    exchanged.push_back({.text = encode_declarations(llama_declarations(mesh, stage))});
  }
  for (int rank = 0; rank < mesh.size(); ++rank) exchanged[mesh.coordinates(rank).pipeline].ranks.push_back(rank);
  return exchanged;
}

struct Planned {
  std::shared_ptr<const Catalog> catalog;
  std::vector<Item> items;
};

/// All that make_plan computes on one rank.
Planned plan_rank(Plugin& plugin, const Mesh& mesh, const Exchanged& exchanged, int rank,
                  const std::vector<std::string>& requests) {
  encode_declarations(llama_declarations(mesh, mesh.coordinates(rank).pipeline));
  std::vector<Declared> all;
  for (const auto& [ranks, text] : exchanged) all.push_back({ranks, decode_declarations(text)});
  Planned planned{std::make_shared<Catalog>(merge_declarations(mesh, all))};
  const CatalogView view(planned.catalog, rank);
  planned.items = plugin.plan(view);
  Coverage(*planned.catalog).add(planned.items);
  // Stands in for Coverage::stored, which needs the other ranks' sums to pass and then builds just this.
  const Catalog stored(mesh, planned.catalog->rank_sets(), planned.catalog->entries());
  const std::vector<size_t> local_of(planned.catalog->size());
  find_sources(view, planned.items, local_of);
  answer_requests(view, requests, local_of);
  return planned;
}

/// The files that a plan leads to, with a checksum for each block.
std::vector<FileRecord> files_of(const std::vector<Item>& items, int rank) {
  constexpr uint64_t kHeaderPerItem = 400;
  std::map<std::string, uint64_t> sizes{{fmt::format("cairn/ranks/{}.json", rank), 10'000}};
  for (const Item& item : items) sizes[item.label] += item.bytes() + kHeaderPerItem;
  std::vector<FileRecord> files;
  files.reserve(sizes.size());
  for (const auto& [name, size] : sizes) files.push_back({name, size, rank, std::vector<uint64_t>(block_count(size))});
  return files;
}

void measure(Plugin& plugin, const Mesh& mesh) {
  const Exchanged exchanged = exchange(mesh);
  const std::shared_ptr<const Catalog> catalog = plan_rank(plugin, mesh, exchanged, 0, {}).catalog;

  // Every rank plans once, untimed, for its report and for what it asks of the ranks that are timed.
  std::map<int, std::vector<std::string>> requests_to{{0, {}}, {mesh.size() / 2, {}}, {mesh.size() - 1, {}}};
  std::vector<std::string> reports;
  for (int rank = 0; rank < mesh.size(); ++rank) {
    const CatalogView view(catalog, rank);
    const std::vector<Item> items = plugin.plan(view);
    reports.push_back(encode_report({files_of(items, rank)}));
    const Sources sources = find_sources(view, items, std::vector<size_t>(catalog->size()));
    for (auto& [timed, requests] : requests_to) requests.push_back(sources.requests[timed]);
  }

  double slowest = 0;
  for (const auto& [rank, requests] : requests_to) {
    const double start = steady_seconds();
    plan_rank(plugin, mesh, exchanged, rank, requests);
    slowest = std::max(slowest, steady_seconds() - start);
  }

  const double start = steady_seconds();
  Manifest manifest;
  manifest.catalog = catalog;
  uint64_t reported = 0;
  for (const std::string& report : reports) {
    reported += report.size();
    std::ranges::move(decode_report(report).files, std::back_inserter(manifest.files));
  }
  const uint64_t manifest_size = encode_manifest(manifest).size();
  fmt::print("{:13} {:5}  {:4} x {} x {} x {:<5} {:8.3f} s {:>10} {:>10} {:8.3f} s\n", plugin.library().name(),
             mesh.size(), mesh.data, mesh.tensor, mesh.pipeline, mesh.sharding, slowest, format_size(reported),
             format_size(manifest_size), steady_seconds() - start);
  std::fflush(stdout);
}

}  // namespace

void measure_planning() {
  PluginPath plugins;
  fmt::print("{:13} {:5}  {:20} {:>10} {:>10} {:>10} {:>10}\n", "plugin", "ranks", "data x tp x pp x zero", "plan",
             "reports", "manifest", "assemble");
  for (const char* name : {"zero_sharded", "ddp_full"}) {
    Plugin plugin(plugins.load(name));
    for (const int ranks : {8, 64, 512, 4096}) measure(plugin, {.sharding = ranks});
    measure(plugin, {.data = 2, .tensor = 8, .pipeline = 8, .sharding = 4});
    measure(plugin, {.data = 2, .tensor = 8, .pipeline = 8, .sharding = 32});
  }
}

}  // namespace cairn
