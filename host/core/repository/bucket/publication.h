// A command's output in a bucket. places.h says what the calls mean.
//
// It must have the very name that the user gave, and an old checkpoint may be there. So the new one is first written
// whole in a hidden folder beside it, and is then copied into place by the server. A claim names that folder
// meanwhile, so that readers find the checkpoint there, and the next command finishes the copy.
#pragma once

#include <functional>

#include "manifest/manifest.h"
#include "store/bucket.h"

namespace cairn {

/// Finishes what a killed command has left at `path`, and gives whether a checkpoint is there. Throws a usage error
/// for anything else, and for what may not be replaced.
bool check_destination_prefix(Bucket& bucket, const Path& path);

void publish_prefix(Bucket& bucket, const Path& path, Manifest& manifest,
                    const std::function<void(const Path& staging)>& write);

}  // namespace cairn
