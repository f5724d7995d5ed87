#pragma once

#include "group/all_ranks.h"
#include "plugin/plugin.h"
#include "save/report.h"

namespace cairn {

/// Has the plugin write one rank's items, and notes on the way whether the weights are finite. The
/// report does not yet list the files.
Report write_items(Plugin& plugin, const CatalogView& view, const std::vector<Item>& items, ItemSource& source,
                   FolderWriter& folder, BaseWeights* base, const Cancelled& cancelled);

}  // namespace cairn
