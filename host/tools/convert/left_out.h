// What a conversion lacks of its source's tensors and values.
#pragma once

#include "checkpoint/checkpoint.h"

namespace cairn {

inline bool is_optimizer_state(const TensorInfo& info) { return info.role == Role::master || info.role == Role::slot; }

/// Names all but optimizer state, which an export is expected to lack. `planned` is the source's catalog under the
/// names that the plugin was given.
void warn_of_what_is_left_out(Checkpoint& source, const Catalog& planned, const Manifest& result);

bool lacks_optimizer_state(Checkpoint& source, const Manifest& result);

}  // namespace cairn
