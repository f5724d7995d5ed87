// Which links are followed. In a stranger's folder, one could have a private file copied into an export.
#pragma once

#include <string>

#include "store/store.h"

namespace cairn {

/// What becomes of links that may lead to private files, in a folder with no checksums.
enum class OutsideLinks : uint8_t {
  model_files,  ///< followed only to the weights that a plugin loads
  all           ///< the user trusts the folder
};

/// Whether links take `name` out of `folder`, or to something hidden in it such as .git/config. A file in the cache
/// of the Hub, git-annex or DVC is not private, nor is a config.json that proves to be a model's.
bool may_be_private(const Path& folder, const std::string& name);

/// Throws a usage error for a file that may be private. It lets any tensor file or index pass, since whoever
/// parses one can say better what is wrong with it.
void refuse_link_outside(const Path& folder, const std::string& name);

}  // namespace cairn
