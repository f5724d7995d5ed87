#pragma once

#include "repository/repository.h"
#include "store/file_system.h"

namespace cairn {

/// A run in a folder that all ranks share: RUN/STREAM/NAME. A commit and a mark are renames, the lease is a file lock,
/// and an alias is a link.
std::unique_ptr<Repository> make_folder_repository(FileSystem& disk, const RunAddress& address);

}  // namespace cairn
