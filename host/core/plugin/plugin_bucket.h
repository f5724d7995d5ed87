// The host's side of the storage ABI.
#pragma once

#include "plugin/library.h"
#include "store/bucket.h"

namespace cairn {

/// Is told of the bytes that a bucket has sent or received, from any thread.
using OnTransfer = std::function<void(uint64_t bytes)>;

/// Connects to the bucket that `url` is in. The result serves only the URLs in that bucket.
std::unique_ptr<Bucket> connect_bucket(std::shared_ptr<const StorageLibrary> library, const Path& url,
                                       OnTransfer on_transfer = {});

}  // namespace cairn
