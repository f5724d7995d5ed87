// The errors of a load that cannot go ahead, each with the remedy that suits its case.
#pragma once

#include "checkpoint/checkpoint.h"
#include "foreign/import.h"

namespace cairn {

/// For a source that has no training state which Cairn can read.
[[noreturn]] void refuse_to_resume(const Checkpoint& checkpoint);

/// For a source whose weights, `unused`, have none of the tracked names. A partial load would do nothing.
[[noreturn]] void refuse_other_names(const Path& path, const std::vector<std::string>& problems,
                                     const std::vector<std::string>& unused);

/// For a source that fits only in part. `imported` is set for another program's checkpoint.
[[noreturn]] void refuse_mismatch(const Path& path, const std::vector<std::string>& problems, LoadMode mode,
                                  const std::optional<Imported>& imported);

}  // namespace cairn
