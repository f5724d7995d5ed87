// Finds the state of tracked models, and of tracked objects such as schedulers, in another program's checkpoint.
#pragma once

#include "foreign/translation.h"
#include "state/tracked.h"

namespace cairn {

/// Adds the weights of each model under its tracked name. A model takes the key of its name. If that leaves one
/// tracked model and one stored, they are the same.
void add_models(Translation& translation, const std::vector<std::string>& models);

/// Adds what modules keep through `get_extra_state`, and the state of each tracked object that is no model. An object
/// takes the key of its name, or else the only dict that has the same keys as its own state.
void add_objects(Translation& translation, const Expected& expected, Values& rank_values,
                 std::vector<std::string>& problems);

}  // namespace cairn
