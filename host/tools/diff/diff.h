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
  /// Files and folders that may hold further tensors, and were not found equal. Each goes by its name.
  std::vector<Difference> files;
  std::vector<std::string> skipped;  ///< what else either side has, and was not found equal

  bool identical() const { return differences.empty() && files.empty(); }
};

/// Compares tensors by name and bit for bit, whatever their layouts, in bounded memory.
Comparison compare(Checkpoint& first, Checkpoint& second, bool weights_only, Meter* meter = nullptr);

}  // namespace cairn
