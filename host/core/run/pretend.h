#pragma once

#include "plugin/plugin.h"
#include "run/save_context.h"

namespace cairn {

/// Commits a manifest with no tensors to a dry run's overlay, where it is named, linked and pruned as a checkpoint
/// would be. Its size is that of the tensors in `stored`.
SaveStats pretend_to_save(SaveContext& context, const Stream& stream, const BaseChoice& choice, const Catalog& stored,
                          bool resumable, bool complete, const Occasion& occasion);

}  // namespace cairn
