#pragma once

#include "store/bucket.h"

namespace cairn {

/// Whether the server refuses a write whose condition does not hold. Some accept conditions and ignore them. It writes
/// and removes the object `url`, so it also throws if either is not permitted.
bool honours_conditions(Bucket& bucket, const Path& url);

}  // namespace cairn
