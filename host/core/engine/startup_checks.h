// What the ranks make sure of before anything is loaded or saved. Both are collective.
#pragma once

#include "engine/save_context.h"

namespace cairn {

/// Throws, naming the keys and the ranks, unless they agree on all that decides which collective calls they make and
/// what they write. Warns if they differ in a key that rank 0 alone goes by. The streams' options must be valid.
void check_same_config(const SaveContext& context, const Config& config);

/// Throws unless every rank sees in the stream's folder what rank 0 puts there, within `patience` seconds.
void check_shared_folder(const SaveContext& context, const Stream& stream, double patience);

/// Throws if a durable stream would lie in a host's folder, whose parts a job would take for damaged checkpoints.
void refuse_host_folder(Store& store, const Config& config);

}  // namespace cairn
