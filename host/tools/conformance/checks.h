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
/// The suite has no files in such a plugin's format, so these are few. The first is the same.
std::vector<Check> checks_for_a_plugin_that_only_reads();

}  // namespace cairn
