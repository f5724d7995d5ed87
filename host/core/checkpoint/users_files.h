// What a user has put in a checkpoint's folder, such as .git or a model card, outlives the checkpoint.
#pragma once

#include "storage/storage.h"

namespace cairn {

/// Whether `name` is in the folder, and is not what Cairn wrote there.
bool has_users_file(Storage& storage, const Path& checkpoint, const std::string& name);

/// Durably moves all that Cairn did not write in the checkpoint `old` to the same place in `destination`: what the
/// manifest does not list, and side files that were edited. A file whose name is taken, or that a loader would take
/// for the weights, gets ".kept" after its name. If this is cut short, calling it again completes it.
void move_users_files(Storage& storage, const Path& old, const Path& destination);

}  // namespace cairn
