// Which links are followed. In a stranger's folder, one could have a private file copied into an export.
#pragma once

#include <string>

#include "storage/storage.h"

namespace cairn {

/// What becomes of links that lead out of a folder with no checksums, and not to the files of the Hub's cache.
enum class OutsideLinks : uint8_t {
  model_files,  ///< followed only to tensor files, an index or a model's config.json
  all           ///< the user trusts the folder
};

/// Whether links take `name` out of `folder` and the Hub's cache, to something that is not shown by its contents to
/// be a tensor file, an index or a model's config.json.
bool may_be_private(const Path& folder, const std::string& name);

/// Throws a usage error for a file that may be private. It lets any tensor file or index pass, since whoever
/// parses one can say better what is wrong with it.
void refuse_link_outside(const Path& folder, const std::string& name);

/// Whether it is `outer` or lies below it, going by the text of the two.
bool lies_within(const Path& inner, const Path& outer);

}  // namespace cairn
