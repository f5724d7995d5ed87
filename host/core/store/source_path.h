// Where a checkpoint is named, a user may name a folder or one file, and may add #PART to either.
#pragma once

#include <optional>
#include <string>

#include "store/store.h"

namespace cairn {

struct SourcePath {
  Path folder;
  std::string file;  ///< in `folder`; empty if the folder was named
  std::string part;  ///< empty if none was chosen

  /// The file or the folder.
  Path without_part() const { return file.empty() ? folder : folder / file; }
  /// In the form that a user would write.
  Path joined() const { return without_part().string() + (part.empty() ? "" : "#" + part); }
};

/// Nothing unless there is such a file or folder. A path that exists as it is written has no part.
std::optional<SourcePath> find_source(Store& store, const Path& path);
/// The same, but it takes what is not there for a folder.
SourcePath split_source(Store& store, const Path& path);

/// With the links to its folder resolved. A file keeps its name, which a cache's link has and its target has not.
SourcePath resolve_links(Store& store, SourcePath source);

}  // namespace cairn
