#include "save/assemble.h"

#include <iterator>

#include "checkpoint/host_files.h"
#include "plugin/boundary.h"

namespace cairn {

void assemble(Store& store, const Path& staging, Plugin& plugin, const CatalogView& view, std::vector<Report> reports,
              const std::vector<Attachment>& attachments, Manifest& manifest) {
  std::vector<std::string> results;
  for (Report& report : reports) {
    results.push_back(std::move(report.result));
    std::ranges::move(report.files, std::back_inserter(manifest.files));
    manifest.values.merge(report.values);
    manifest.finite = manifest.finite && report.finite;
  }
  FolderWriter folder(store, staging, 0);
  plugin.finalize(view, results, attachments, folder);
  if (plugin.library().resumable()) write_attachments(folder, attachments);
  std::ranges::move(folder.finish(), std::back_inserter(manifest.files));
  manifest.plugin = plugin.library().name();
  manifest.plugin_version = text_or_empty(plugin.library().table().version);
}

}  // namespace cairn
