// The part of a comparison that is not in the catalogs: files that hold tensors of their own.
#pragma once

#include "diff/diff.h"

namespace cairn {

/// Call it once the catalogs' tensors have been read. A file that may hold tensors is a difference unless the other
/// side has the same bytes, and so is a folder that could not be looked into. With `weights_only`, other copies of
/// the weights, nested checkpoints and other trainers' state are only skipped.
void compare_other_files(const Checkpoint& first, const Checkpoint& second, bool weights_only, Comparison& comparison);

}  // namespace cairn
