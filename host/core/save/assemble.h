#pragma once

#include "plugin/plugin.h"
#include "save/report.h"

namespace cairn {

/// Rank 0's part of a save, between the ranks' writing and the commit: lets the plugin finalize, stores
/// the attachments, and enters every rank's report in the manifest.
void assemble(Store& store, const Path& staging, Plugin& plugin, const CatalogView& view, std::vector<Report> reports,
              const std::vector<Attachment>& attachments, Manifest& manifest);

}  // namespace cairn
