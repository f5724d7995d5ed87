// Which hosts get the copies of a checkpoint's files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace cairn {

/// The hosts that have one file.
using Holders = std::vector<int>;

struct PlacedFile {
  uint64_t weight = 0;  ///< its size, in any unit
  Holders holders;
};

/// Gives, for each file, the hosts that must get it so that `copies` different ones have it. There must be that many
/// hosts, and `load` has an entry for each: what counts against it already. The loads come out as even as the files
/// allow, whichever hosts those are on.
std::vector<Holders> place_copies(const std::vector<PlacedFile>& files, size_t copies,
                                  const std::vector<uint64_t>& load);

}  // namespace cairn
