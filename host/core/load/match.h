#pragma once

#include "state/local_state.h"
#include "state/lookup.h"

namespace cairn {

/// Which stored slice fills each of a rank's tensors.
struct Match {
  struct Read {
    size_t local = 0;
    size_t stored = 0;
    Slice slice;
  };

  std::vector<Read> reads;
  /// Pairs of tensors that are stored separately but are tied in this run, and so must have equal values.
  std::vector<std::pair<size_t, size_t>> copies;
  std::vector<std::string> problems;      ///< a line for each tensor that cannot be filled
  std::vector<uint64_t> used;             ///< for each stored tensor, 1 if this rank has a use for it
  std::map<std::string, uint64_t> casts;  ///< "float32 to bfloat16" -> how many tensors
};

Match match_tensors(const Lookup& lookup, const std::vector<LocalTensor>& targets, LoadMode mode, const Mesh& mesh,
                    int rank);

/// Whether leaving a stored tensor unread loses something that `mode` is meant to restore.
bool must_be_used(const Catalog::Entry& stored, LoadMode mode);

}  // namespace cairn
