#include "offline/convert.h"

#include "base/fail.h"
#include "checkpoint/resolve.h"
#include "commands.h"
#include "output.h"

namespace cairn::cli {
namespace {

std::map<std::string, Value> parse_options(const std::vector<std::string>& assignments) {
  std::map<std::string, Value> options;
  for (const std::string& assignment : assignments) {
    const size_t equals = assignment.find('=');
    if (equals == std::string::npos) fail(Kind::usage, "--option {}: write KEY=VALUE, as in dtype=bf16", assignment);
    std::string value = assignment.substr(equals + 1);
    // As it would stand in a config.
    if (value.size() >= 2 && value.front() == '"' && value.back() == '"') value = value.substr(1, value.size() - 2);
    options[assignment.substr(0, equals)] = value;
  }
  return options;
}

}  // namespace

int convert(const ConvertArguments& arguments) {
  const auto write = [&] {
    Meter meter("converting");
    Storage& storage = Storage::local();
    PluginPath plugins;
    Plugin plugin(plugins.load(arguments.plugin), parse_options(arguments.options),
                  [](const std::string& option) { return "--option " + option; });
    Checkpoint source(storage, plugins, resolve_checkpoint(storage, arguments.source));
    return cairn::convert(storage, plugins, source, plugin, arguments.world_size,
                          {arguments.destination, arguments.overwrite}, &meter);
  };
  print_written(arguments.destination, write());
  return 0;
}

}  // namespace cairn::cli
