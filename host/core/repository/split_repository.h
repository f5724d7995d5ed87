#pragma once

#include <functional>

#include "repository/repository.h"

namespace cairn {

using OpenPlace = std::function<std::unique_ptr<Repository>(const RunAddress& address)>;

/// A run some of whose streams have a `dir` of their own. Each such place has its own repository and lease. The run
/// record stays in the run folder.
std::unique_ptr<Repository> make_split_repository(const RunAddress& address, const OpenPlace& open);

}  // namespace cairn
