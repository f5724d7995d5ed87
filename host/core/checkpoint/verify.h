// Comparing a checkpoint's files with its manifest. It needs no plugin.
#pragma once

#include "checkpoint/manifest.h"

namespace cairn {

/// Reads every byte, and gives a message for each file that is damaged or missing.
std::vector<std::string> find_damage(Storage& storage, const Path& checkpoint, const Manifest& manifest);

/// Reads one block, which is enough to tell a manifest that was written for other files. Throws Kind::damaged.
void spot_check(Storage& storage, const Path& checkpoint);

}  // namespace cairn
