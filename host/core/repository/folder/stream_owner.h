// A stream's folder may be a link to another disk. A copy of the run folder then leads to the same checkpoints.
#pragma once

#include "manifest/summary.h"
#include "store/file_system.h"

namespace cairn {

/// Whether the stream's folder lies outside the run folder, where other runs may lead too.
bool lies_elsewhere(FileSystem& disk, const FolderId& run, const Path& stream);

/// Throws a usage error if another run folder, which was there first, still leads to the stream's folder.
void refuse_anothers_stream(FileSystem& disk, const FolderId& run, const Path& stream);

}  // namespace cairn
