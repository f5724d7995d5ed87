// What the command line says about plugins.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cairn/config.h"
#include "commands/commands.h"
#include "plugin/routing_store.h"

namespace cairn::cli {

/// The folders of --plugin-dir, then the plugins.dirs of --config, and then the usual ones. Only the user can add
/// to them: a checkpoint or a run folder may be a stranger's, and must never decide which code is loaded.
PluginPath plugin_path(const PluginFolders& folders);

/// From each --option KEY=VALUE.
std::map<std::string, Value> parse_plugin_options(const std::vector<std::string>& assignments);

}  // namespace cairn::cli
