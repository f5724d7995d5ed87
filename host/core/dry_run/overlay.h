#pragma once

#include "storage/storage.h"

namespace cairn {

/// Reads the local filesystems and keeps every change to them in memory, where it alone sees it. It refuses a change
/// that this user could not make for real. For small files only.
std::unique_ptr<Storage> make_overlay();

}  // namespace cairn
