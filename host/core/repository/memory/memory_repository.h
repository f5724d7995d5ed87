#pragma once

#include "repository/repository.h"

namespace cairn {

/// For a dry run. It starts with what `underlying` holds, and keeps every change in memory, where nobody else sees it.
/// It only ever reads `underlying`, and holds no lease on it. Its drafts are for small files.
std::unique_ptr<Repository> make_memory_repository(std::unique_ptr<Repository> underlying);

}  // namespace cairn
