// What a user has put in a checkpoint's folder, such as .git or a model card, outlives the checkpoint.
#pragma once

#include "manifest/manifest.h"
#include "store/file_system.h"

namespace cairn {

/// Gives an empty manifest if the checkpoint's is missing or damaged, so that every file counts as the user's.
Manifest manifest_if_sound(FileSystem& disk, const Path& checkpoint);

/// Whether `name` is in the folder, and is not what Cairn wrote there.
bool has_users_file(FileSystem& disk, const Path& checkpoint, const std::string& name);
/// All that Cairn did not write in the checkpoint: what the manifest does not list, files of another size, and side
/// files that were edited. A folder that is all the user's counts as one.
std::vector<std::string> find_users_files(FileSystem& disk, const Path& checkpoint);
std::vector<std::string> find_users_files(FileSystem& disk, const Path& checkpoint, const Manifest& manifest);

/// Goes by the mode of its folder, and of those within it. A folder of the user's counts too, since it could not be
/// moved out, but not what is inside that.
bool is_write_protected(FileSystem& disk, const Path& checkpoint, const std::vector<std::string>& users_files);

/// Durably moves `users_files` to a new folder NAME.kept beside the checkpoint, and gives that.
Path move_beside(FileSystem& disk, const Path& checkpoint, const std::vector<std::string>& users_files);

/// Durably moves the user's files in the checkpoint `old` to the same place in `destination`. A file whose name is
/// taken, or that a loader would take for the weights, gets ".kept" after its name. If this is cut short, calling it
/// again completes it.
void move_users_files(FileSystem& disk, const Path& old, const Path& destination);

}  // namespace cairn
