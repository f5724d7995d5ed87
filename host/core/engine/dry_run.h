#pragma once

#include "engine/save_context.h"
#include "plugin/plugin.h"

namespace cairn {

/// Commits a manifest with no tensors to a dry run's repository, where it is named and pruned as a checkpoint
/// would be. Its size is that of the tensors in `stored`.
SaveStats pretend_to_save(SaveContext& context, const Stream& stream, const BaseChoice& choice, const Catalog& stored,
                          bool resumable, bool complete, const SaveRequest& request);

}  // namespace cairn
