// Opening a file or a folder that has no manifest.
#pragma once

#include "plugin/library.h"
#include "store/folder_reader.h"

namespace cairn {

/// Throws a usage error for a file or a part of a Cairn checkpoint, which would be read with no checksums.
FolderReader open_foreign_source(Store& store, const Path& path, OutsideLinks links, const IsKnown& passed_over);

/// Throws a usage error that says why, if there is none.
std::shared_ptr<const Library> plugin_that_recognizes(PluginPath& plugins, const FolderReader& folder);

}  // namespace cairn
