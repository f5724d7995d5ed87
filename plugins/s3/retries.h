// How often the runtime makes a request again by itself.
#pragma once

#include <aws/io/retry_strategy.h>

#include "s3/runtime.h"

namespace cairn::plugin::s3 {

Ref<aws_retry_strategy> retry_with_backoff(uint32_t attempts);
/// The runtime has one of this name too, but its S3 client makes no request at all with that.
Ref<aws_retry_strategy> never_retry();

/// The same backoff, for a caller that retries by itself.
void pause_after(uint32_t attempt);

}  // namespace cairn::plugin::s3
