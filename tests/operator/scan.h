// What a run folder holds, found by looking at its files and not through Cairn's own listing.
#pragma once

#include <set>

#include "store/store.h"

namespace cairn::test {

struct Found {
  Path path;             ///< through the run folder
  Path stream;           ///< the folder that it is in, with links resolved
  std::string manifest;  ///< its text, which no other save has
  bool is_protected = false;
};

/// The names of the operator's own files, and of its copies of checkpoints, start with this.
inline constexpr std::string_view kMine = "mine-";

struct Scan {
  std::string record;  ///< its text
  std::vector<Found> checkpoints;
  std::multiset<std::string> own_files;  ///< the operator's, by their contents
};

/// What a bucket keeps of a save that has not been committed, or of a checkpoint that is being removed.
bool is_unfinished_save(const Path& folder);

Scan scan(const Path& run);

/// The streams' folders, configured or not.
std::vector<Path> streams_in(const Path& run);

}  // namespace cairn::test
