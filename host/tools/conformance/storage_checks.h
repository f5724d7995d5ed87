// What cairn/storage.h asks of a storage plugin.
#pragma once

#include "store/bucket.h"

namespace cairn {

struct StorageCheck {
  const char* name;
  /// Throws with the reason if the plugin fails. Nothing lies below `folder` yet.
  void (*run)(Bucket& bucket, const Path& folder);
};

std::vector<StorageCheck> storage_checks();

}  // namespace cairn
