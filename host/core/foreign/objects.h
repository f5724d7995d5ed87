// Finds the state of tracked objects, such as schedulers, in another program's checkpoint.
#pragma once

#include "foreign/translation.h"
#include "state/tracked.h"

namespace cairn {

/// Adds what modules keep through `get_extra_state`, and the state of each tracked object that is no model. An object
/// takes the key of its name, or else the only dict that has the same keys as its own state, or else those keys
/// at the top.
void add_objects(Translation& translation, const Expected& expected, Values& rank_values,
                 std::vector<std::string>& problems);

}  // namespace cairn
