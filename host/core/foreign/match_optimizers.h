// Decides which stored optimizer is which tracked one, and whose state each of its parameters has.
#pragma once

#include "foreign/optimizer_state.h"

namespace cairn {

struct OptimizerMatch {
  const TrackedOptimizer* tracked = nullptr;
  const StoredOptimizer* stored = nullptr;
  Weights weights;
};

/// The tracked optimizer's parameters that the stored one does not have.
std::vector<std::string> parameters_not_stored(const OptimizerMatch& match, const Lookup& weights);

/// `weights` has the stored weights under the tracked models' names. A tracked optimizer that no stored one fits, or
/// that several fit equally well, gets no match and a line in `problems`.
std::vector<OptimizerMatch> match_optimizers(const std::vector<TrackedOptimizer>& tracked,
                                             const std::vector<StoredOptimizer>& stored, const Contents& contents,
                                             const Lookup& weights, std::vector<std::string>& problems);

}  // namespace cairn
