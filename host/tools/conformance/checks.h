#pragma once

#include <vector>

#include "conformance/trial.h"

namespace cairn {

struct Check {
  const char* name;
  /// Throws with the reason if the plugin fails. `scratch` is an empty folder.
  void (*run)(const Subject& subject, const Path& scratch);
};

std::vector<Check> conformance_checks();

}  // namespace cairn
