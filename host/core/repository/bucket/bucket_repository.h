#pragma once

#include "repository/repository.h"
#include "store/bucket.h"

namespace cairn {

inline constexpr std::string_view kLeaseName = ".cairn-lease";

/// A run in a bucket, with a folder's layout: RUN/STREAM/NAME. claim.h has the commit protocol. A mark, an alias and
/// the lease are small objects.
std::unique_ptr<Repository> make_bucket_repository(Bucket& bucket, const RunAddress& address);

}  // namespace cairn
