// A config.json can tell transformers which file has the weights, in `transformers_weights`.
#pragma once

#include "checkpoint/checkpoint.h"

namespace cairn {

bool is_config_file(const std::string& name);

/// Whether a config.json in the folder may have that key.
bool may_name_weights(const FolderReader& folder);

/// Throws a usage error if an export's config names a file that is there, and is not the weights of its manifest.
void require_recorded_weights(const Checkpoint& source);

}  // namespace cairn
