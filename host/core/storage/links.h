#pragma once

#include <string>

#include "storage/storage.h"

namespace cairn {

/// Throws a usage error if links take `name` out of `folder`, where a stranger's checkpoint could use them to
/// have a private file copied into an export. Links to the files of the Hub's cache are allowed.
void refuse_link_outside(const Path& folder, const std::string& name);

/// Whether it is `outer` or lies below it, going by the text of the two.
bool lies_within(const Path& inner, const Path& outer);

}  // namespace cairn
