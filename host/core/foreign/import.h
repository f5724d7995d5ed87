#pragma once

#include "foreign/counters.h"
#include "state/tracked.h"

namespace cairn {

/// How many keys of a checkpoint a message lists.
inline constexpr size_t kMostKeysNamed = 30;

/// What another program's checkpoint offers one rank of a run, beside its tensors.
struct Imported {
  Counters counters;
  Values values;
  Values rank_values;
  std::vector<std::string> problems;   ///< a line for each tracked thing that what is stored does not fit
  std::vector<std::string> left_over;  ///< the keys of what no tracked thing has taken
  std::vector<std::string> sources;    ///< for the log: "the optimizer of default from 'optimizer'"
  std::vector<std::string> warnings;
  bool has_random_state = false;
};

/// Has the reader present the checkpoint as if Cairn had saved it from this run. `text` is its contents.
Imported import_checkpoint(Reader& reader, std::string_view text, const Expected& expected, int rank);

/// For rank 0, once the load has succeeded.
void log_import(const Path& path, const Imported& imported);

}  // namespace cairn
