#pragma once

#include "storage/storage.h"

namespace cairn {

/// Tells a folder from its copies. A move within a filesystem keeps the inode, and a new mount keeps the path.
struct FolderId {
  std::string path;  ///< with links resolved; empty if the folder is not known
  uint64_t inode = 0;

  static FolderId of(Storage& storage, const Path& folder) {
    return {storage.resolve(folder), storage.status(folder, Storage::Links::follow).inode};
  }

  bool is(const FolderId& other) const {
    return (!path.empty() && path == other.path) || (inode != 0 && inode == other.inode);
  }
};

}  // namespace cairn
