// Finds the weights of tracked models in another program's checkpoint.
#pragma once

#include "foreign/translation.h"
#include "state/tracked.h"

namespace cairn {

/// What the top of the checkpoint has for a tracked name: under that key, or a usual one with the name in it.
const Node* node_named(const Contents& contents, const std::string& name);

/// Adds the weights of each model under its tracked name. A model takes the key of its name. If that leaves one
/// tracked model, it takes the stored ones that are named as its children are, or else the only stored one.
void add_models(Translation& translation, const Expected& expected);

}  // namespace cairn
