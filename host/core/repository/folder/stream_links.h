#pragma once

#include "store/file_system.h"

namespace cairn {

/// Points a link such as `latest` at the checkpoint `name` beside it, or removes it if there is no name. Nothing
/// depends on the links, so a failure is only logged.
void point_link(FileSystem& disk, const Path& link, const std::string& name);

/// A copy of a run that followed links has a folder in place of such a link. This makes it a link again, and deletes
/// the folder only if the checkpoint that it is a copy of is there, and sound. A failure is only logged.
void restore_copied_link(FileSystem& disk, const Path& link);

}  // namespace cairn
