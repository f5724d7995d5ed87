// Making one checkpoint from another, with no training process.
#pragma once

#include "checkpoint/checkpoint.h"
#include "repository/places.h"
#include "terminal/meter.h"

namespace cairn {

/// Writes `source` through `plugin` as `world_size` ranks would, with optimizer state sharded among them. It warns
/// of all that it leaves out, except the optimizer state that an export is expected to lack. Of another program's
/// checkpoint, a resumable plugin keeps all that was read, so that a run can resume from the result as from the source.
Manifest convert(Store& store, PluginPath& plugins, Checkpoint& source, Plugin& plugin, int world_size,
                 const Destination& destination, Meter* meter = nullptr);

/// Writes the plain form of a compressed export.
Manifest unpack(Store& store, Checkpoint& source, const Destination& destination, const OnWritten& on_written = {});

}  // namespace cairn
