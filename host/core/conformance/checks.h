#pragma once

#include <vector>

#include "plugin/library.h"
#include "storage/blocks.h"

namespace cairn {

struct Check {
  const char* name;
  /// Throws with the reason if the plugin fails. `scratch` is an empty folder.
  void (*run)(const std::shared_ptr<const Library>& library, const Path& scratch);
};

std::vector<Check> conformance_checks();

}  // namespace cairn
