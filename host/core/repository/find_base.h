// How a delta refers to its base, and where that base is looked for later.
#pragma once

#include "manifest/summary.h"
#include "store/store.h"

namespace cairn {

/// What a delta that is being written in `draft` records of the folder `base`.
BaseReference refer_to_base(Store& store, const Path& base, std::string hash, const Path& draft);

/// The path by which a listing knows the folder: see Listed::real_path.
Path real_path_of(Store& store, const Path& folder);

/// Where the base was, then beside the delta, then the folders in CAIRN_BASE_PATH.
std::vector<Path> places_of_base(Store& store, const Path& delta, const BaseReference& base);

}  // namespace cairn
