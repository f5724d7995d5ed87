// Side files that a user has edited or removed since their checkpoint was written.
#pragma once

#include "checkpoint/checkpoint.h"

namespace cairn {

/// Those that the manifest lists and that differ from it, by their names within the checkpoint.
std::vector<std::string> changed_side_files(const Checkpoint& checkpoint);

/// Says which files have changed, and gives the command that accepts them.
std::string describe_edits(const Path& checkpoint, const std::vector<std::string>& files);

/// Durably records these side files in the manifest as they are now, or as gone. The manifest's content hash stays,
/// since deltas know their base by it. Throws a usage error for any other file, and then changes nothing.
void accept_edits(Store& store, const Checkpoint& checkpoint, const std::vector<std::string>& files);

}  // namespace cairn
