// A command's output folder, which other commands and jobs may have neighbours of. places.h says what the calls mean.
#pragma once

#include <functional>

#include "manifest/manifest.h"
#include "store/file_system.h"

namespace cairn {

Path check_destination_folder(FileSystem& disk, const Path& destination, bool overwrite,
                              const std::vector<Path>& sources);

void publish_folder(FileSystem& disk, const Path& path, Manifest& manifest,
                    const std::function<void(const Path& staging)>& write);

}  // namespace cairn
