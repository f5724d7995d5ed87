// Verifies another program's checkpoint. It has no manifest, but its plugin checks any checksums as it reads.
#pragma once

#include "checkpoint/checkpoint.h"
#include "terminal/meter.h"

namespace cairn {

struct Unchecked {
  std::vector<std::string> names;         ///< of all files and values that were not read
  std::vector<std::string> tensor_files;  ///< the files and folders among them that may hold tensors
};

/// Reads every tensor, and throws Kind::damaged if one is not as its writer stored it.
Unchecked read_through(Checkpoint& checkpoint, Meter& meter);

}  // namespace cairn
