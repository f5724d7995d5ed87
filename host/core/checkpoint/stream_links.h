#pragma once

#include "storage/storage.h"

namespace cairn {

/// Points a link such as `latest` at the checkpoint `name` beside it, or removes it if there is no name. Nothing
/// depends on the links, so a failure is only logged.
void point_link(Storage& storage, const Path& link, const std::string& name);

}  // namespace cairn
