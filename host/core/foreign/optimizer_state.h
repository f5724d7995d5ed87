// Turns a stored optimizer into slots and values, once it is known whose state each of its parameters has.
#pragma once

#include "foreign/stored_optimizer.h"
#include "foreign/translation.h"
#include "state/tracked.h"

namespace cairn {

/// The stored weight of each of StoredOptimizer::parameters().
using Weights = std::vector<const TensorInfo*>;

/// Nothing unless each parameter has a name, and that of a weight of `model` which no other has.
std::optional<Weights> weights_by_name(const StoredOptimizer& optimizer, const Lookup& weights,
                                       const std::string& model);

/// Adds the tensors that lie directly in each parameter's state. `prefix` is a further optimizer's name and a dot.
void add_slots(Translation& translation, const StoredOptimizer& optimizer, const Weights& weights,
               const std::string& prefix);

/// Adds all of the optimizer's state and settings, under the keys that `tracked` will ask for.
void add_optimizer(Translation& translation, Values& values, const StoredOptimizer& optimizer, const Weights& weights,
                   const TrackedOptimizer& tracked);

}  // namespace cairn
