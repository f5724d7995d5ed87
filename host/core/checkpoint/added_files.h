// What people do to a checkpoint after its commit, which deleting it must respect.
#pragma once

#include "storage/storage.h"

namespace cairn {

struct Alterations {
  std::vector<Path> added;       ///< within the checkpoint: what Cairn did not write, or not at that size
  bool write_protected = false;  ///< by the mode of its folder, or of one within it
};

Alterations find_alterations(Storage& storage, const Path& checkpoint);

/// Durably moves `added` to a new folder NAME.kept beside the checkpoint, and gives that.
Path move_out(Storage& storage, const Path& checkpoint, const std::vector<Path>& added);

/// Deletes a checkpoint, but for `added`, which stay at their paths. A crash may leave them in NAME.kept.
void discard_all_but(Storage& storage, const Path& checkpoint, const std::vector<Path>& added);

}  // namespace cairn
