#pragma once

#include "store/store.h"

namespace cairn {

/// Tells a folder from its copies, even from one that has taken its path. A move within a filesystem keeps it.
struct FolderId {
  std::string path;  ///< with links resolved; empty if the folder is not known
  uint64_t inode = 0;

  static FolderId of(Store& store, const Path& folder) {
    return {store.resolve(folder), store.status(folder, Store::Links::follow).inode};
  }

  bool is(const FolderId& other) const {
    return inode != 0 ? inode == other.inode : !path.empty() && path == other.path;
  }
};

}  // namespace cairn
