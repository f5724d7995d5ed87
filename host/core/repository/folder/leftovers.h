// Clearing away what killed jobs and commands have left beside the checkpoints, and nothing that is in use.
#pragma once

#include <functional>

#include "store/file_system.h"

namespace cairn {

/// For the job that holds a run's lock: removes a stream's staging folders and trash, and completes or undoes
/// its replacements.
void recover_folder(FileSystem& disk, const Path& folder);

/// For a command, which may share `parent` with jobs and other commands: removes what dead commands left
/// there, and gives `work` the name for a staging folder that is safe from such removal while it runs.
void with_own_staging(FileSystem& disk, const Path& parent, const std::function<void(const Path&)>& work);

/// Removes a staging folder or a file that is no longer needed. A failure is only logged.
void try_to_remove(FileSystem& disk, const Path& path);

}  // namespace cairn
