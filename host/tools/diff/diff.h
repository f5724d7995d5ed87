#pragma once

#include "checkpoint/checkpoint.h"
#include "terminal/meter.h"

namespace cairn {

struct Difference {
  std::string tensor;
  std::string how;
};

struct Comparison {
  uint64_t compared = 0;  ///< tensors that either has
  std::vector<Difference> differences;
  uint64_t values_compared = 0;  ///< the plain values that either has, if both are other programs' checkpoints
  std::vector<Difference> values;
  /// What such a checkpoint holds that may be or have tensors, and could not be compared. Each goes by its key.
  std::vector<Difference> not_compared;
  /// Files and folders that may hold further tensors, and were not found equal. Each goes by its name.
  std::vector<Difference> files;
  std::vector<std::string> skipped;  ///< what else either side has, and was not found equal

  bool differs() const { return !differences.empty() || !values.empty() || !files.empty(); }
  bool identical() const { return !differs() && not_compared.empty(); }
};

/// Compares tensors by name and bit for bit, whatever their layouts, in bounded memory. The two must be separate
/// objects, and neither can be compared again, since their catalogs may be replaced.
Comparison compare(Checkpoint& first, Checkpoint& second, bool weights_only, Meter* meter = nullptr);

}  // namespace cairn
