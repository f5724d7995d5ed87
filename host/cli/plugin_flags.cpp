#include "plugin_flags.h"

#include <algorithm>

#include "base/fail.h"
#include "base/user_path.h"

namespace cairn::cli {

PluginPath plugin_path(const PluginFolders& folders) {
  std::vector<std::string> given = folders.dirs;
  if (folders.config) {
    const Config config = Config::load(local_path(*folders.config));
    given.insert(given.end(), config.plugin_dirs.begin(), config.plugin_dirs.end());
  }
  std::vector<Path> dirs(given.size());
  std::ranges::transform(given, dirs.begin(), local_path);
  return PluginPath(dirs);
}

std::map<std::string, Value> parse_plugin_options(const std::vector<std::string>& assignments) {
  std::map<std::string, Value> options;
  for (const std::string& assignment : assignments) {
    const size_t equals = assignment.find('=');
    if (equals == std::string::npos) fail(Kind::usage, "--option {}: write KEY=VALUE, as in dtype=bf16", assignment);
    std::string value = assignment.substr(equals + 1);
    // A value may be quoted, as it would be in a config.
    if (value.size() >= 2 && value.front() == '"' && value.back() == '"') value = value.substr(1, value.size() - 2);
    options[assignment.substr(0, equals)] = value;
  }
  return options;
}

}  // namespace cairn::cli
