#include "predicted_folder.h"

#include <algorithm>
#include <set>

#include "config/name_template.h"
#include "plugin/routing_store.h"
#include "repository/listing.h"

namespace cairn::cli {

PredictedFolder::PredictedFolder(const Config& config) {
  const PluginPath plugins(config.plugin_dirs);
  RoutingStore store(plugins);
  std::set<Path> folders{run_folder_of(config)};
  for (const Stream& stream : config.streams) {
    folders.insert(parent_folder_of(stream, config));
    if (is_local(stream)) local_growth[stream.id] = {};
  }
  for (const Path& folder : folders) {
    if (!is_folder(store, folder)) continue;
    for (const Listed& one : list_run(store, folder)) keep({one.path, one.summary ? one.summary->bytes : 0});
  }
}

void PredictedFolder::commit(const SaveStats& saved) {
  Growth& growth = growth_of(saved.path);
  growth.now += static_cast<int64_t>(saved.bytes);
  growth.peak = std::max(growth.peak, growth.now);
  remove(saved.path, replaced);
  for (const Path& path : saved.pruned) growth_of(path).now -= static_cast<int64_t>(remove(path, deleted));
  written.push_back({saved.path, saved.bytes, true});
  keep(written.back());
}

PredictedFolder::Growth& PredictedFolder::growth_of(const Path& checkpoint) {
  const auto local = local_growth.find(checkpoint.parent_path().filename());
  return local != local_growth.end() ? local->second : durable_growth;
}

void PredictedFolder::keep(const Entry& entry) { kept_by_path_[entry.path] = kept_.insert(kept_.end(), entry); }

uint64_t PredictedFolder::remove(const Path& path, std::vector<Entry>& record) {
  const auto found = kept_by_path_.extract(path);
  if (found.empty()) return 0;
  const auto entry = found.mapped();
  const uint64_t bytes = entry->bytes;
  if (!entry->is_new) record.push_back(*entry);
  kept_.erase(entry);
  return bytes;
}

}  // namespace cairn::cli
