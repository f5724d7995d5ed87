// What the ranks make sure of before anything is loaded or saved. Both are collective.
#pragma once

#include "run/save_context.h"

namespace cairn {

/// Throws unless the ranks agree on all that decides which collective calls they make.
void check_same_config(Group& group, const Config& config, const Mesh& mesh);

/// Throws unless every rank sees in the stream's folder what rank 0 puts there, within `patience` seconds.
void check_shared_folder(const SaveContext& context, const Stream& stream, double patience);

}  // namespace cairn
