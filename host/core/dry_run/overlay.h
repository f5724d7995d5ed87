#pragma once

#include "store/file_system.h"

namespace cairn {

/// Reads the local filesystems and keeps every change to them in memory, where it alone sees it. It refuses a change
/// that this user could not make for real. For small files only.
std::unique_ptr<FileSystem> make_overlay();

}  // namespace cairn
