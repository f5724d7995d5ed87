// Moving the user's files out of a checkpoint's folder that is about to go.
#pragma once

#include "repository/users_files.h"
#include "store/file_system.h"

namespace cairn {

/// Durably moves `users_files` to a new folder NAME.kept beside the checkpoint, and gives that.
Path move_beside(FileSystem& disk, const Path& checkpoint, const std::vector<std::string>& users_files);

/// Durably moves the user's files in the checkpoint `old` to the same place in `destination`. A file that clashes
/// gets ".kept" after its name. If this is cut short, calling it again completes it.
void move_users_files(FileSystem& disk, const Path& old, const Path& destination);

}  // namespace cairn
