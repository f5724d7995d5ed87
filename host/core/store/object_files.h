// A bucket's objects as Files. Making one sends no request.
#pragma once

#include "store/bucket.h"

namespace cairn {

std::unique_ptr<File> create_object(Bucket& bucket, const Path& path);
std::unique_ptr<File> open_object(Bucket& bucket, const Path& path);

}  // namespace cairn
