// A command's output folder, which other commands and jobs may have neighbours of. places.h says what the calls mean.
#pragma once

#include <functional>

#include "manifest/manifest.h"
#include "store/file_system.h"

namespace cairn {

/// Finishes what a killed command has left at `path`, and gives whether a checkpoint or an empty folder is there.
/// Throws a usage error for anything else, and for what may not be replaced. `destination` is the user's spelling.
bool check_destination_folder(FileSystem& disk, const Path& path, const Path& destination);

void publish_folder(FileSystem& disk, const Path& path, Manifest& manifest,
                    const std::function<void(const Path& staging)>& write);

}  // namespace cairn
